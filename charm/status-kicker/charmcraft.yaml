name: status-kicker
type: charm
subordinate: true
summary: Instant status for a machine charm that you cannot change.
description: |
  Finds the services on its principal's machine, and is blocked the moment one of them fails,
  freezes or closes its port. It then runs the principal's update-status hook. It can also watch
  files, endpoints and Kubernetes. Nothing changes in the principal, no option has to be set, and
  the hook may not start or stop a service.

# On 4.0 before 4.0.15, relating this to another subordinate, such as a COS agent, creates units
# without end. `juju < 4` would let in the betas of 4.0, which Juju sorts before 4.0.0.
assumes:
  - any-of:
      - all-of:
          - juju >= 3.6
          - juju < 3.99
      - juju >= 4.0.15

requires:
  principal:
    interface: juju-info
    scope: container

provides:
  cos-agent:
    interface: cos_agent
    optional: true

config:
  options:
    mode:
      type: string
      default: kick
      description: |
        What becomes of the principal's update-status hook after a change:

          kick    it runs, but is ended before it starts or stops a service
          repair  it runs unguarded, so that a charm which restarts its workload does so at once
          report  it never runs; only this charm's status says what is wrong

        The hooks that Juju itself runs are never guarded.
    watches:
      type: string
      default: ""
      description: |
        What else to watch, as YAML: a name, one kind, and that kind's options. For example, for
        Debian's or Ubuntu's packages of PostgreSQL and nginx:

          db: {service: postgresql.service}
          site: {http: "http://127.0.0.1/", wake_on: [nginx.service]}
    preset:
      type: string
      default: ""
      description: |
        Ready-made watches, as a comma-separated list:

          auto      every long-running service that is not the machine's own; the default
          none      turns "auto" off, which no other option or preset does
          k8s       for Canonical's k8s and k8s-worker charms
          microk8s  for the microk8s snap
          kubeadm   for a node that kubeadm set up

        A watch in `watches` replaces a preset's of the same name.
    include:
      type: string
      default: ""
      description: |
        Services for "auto" to follow although they are the machine's own, as a comma-separated
        list of names and patterns, such as "rsyslog, ssh". One that is named after the principal's
        charm, such as chrony, is followed anyway.
    ignore:
      type: string
      default: ""
      description: |
        More services for "auto" to leave out, as a comma-separated list of names and patterns,
        such as "memcached, snap.grafana-agent.*".
    also:
      type: string
      default: ""
      description: |
        Other subordinate applications of the same principal to kick too, in the same mode, as a
        comma-separated list, such as "hardware-observer, pgbouncer".
    strict:
      type: boolean
      default: true
      description: |
        Make this charm's status "blocked" while the workload has a fault. With false it stays
        active, and only its message says so.
    hook-timeout:
      type: string
      default: 5m
      description: |
        How long the principal's hook may run before it is ended and tried again, such as "20m".
    recheck:
      type: boolean
      default: false
      description: |
        Go on repeating the hook while the principal's status is not active, past the 5 minutes
        that follow any change, with a gap that grows to 5 minutes. For a principal that sees
        things which no watch does.
    every:
      type: string
      default: ""
      description: |
        Also run the hook this often, such as "90s" or "10m": an update-status interval for this
        application alone. Its units are spread over that time.

actions:
  status:
    description: Show whether kicks get through, what each watch reads, and which services were found.
  kick:
    description: Run the principal's update-status hook as soon as this action has ended.
  pause:
    description: Send no kicks, as during maintenance. Changes wait until kicks are resumed.
    params:
      duration:
        type: string
        description: Resume after this long, such as "30m" or "2h". By default, only on "resume".
    additionalProperties: false
  resume:
    description: End a pause, and deliver what has waited.
  forget:
    description: Say that a service, port, mount or address is gone for good, which ends its alarm.
    params:
      name:
        type: string
        description: As the status gives it, such as "nginx.service", "5672/tcp" or "/srv/data".
    required: [name]
    additionalProperties: false
  history:
    description: Show the latest changes, with the exit status and last journal lines of what failed.
    params:
      count:
        type: integer
        minimum: 1
        default: 20
        description: How many changes to show.
    additionalProperties: false

platforms:
  ubuntu@22.04:amd64:
  ubuntu@22.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:

# `make pack` puts the library at ./charm-kicker, since charmcraft sees nothing above this folder.
parts:
  charm:
    plugin: uv
    source: .
    build-snaps: [astral-uv]
    build-packages: [gcc, libc6-dev, libsystemd-dev, pkg-config]
    build-environment:
      - UV_COMPILE_BYTECODE: "0"
    override-build: |
      uv init --bare --no-workspace --name charm
      UV_FROZEN=false uv add --no-sync --no-workspace \
        --constraints ./charm-kicker/requirements/charm.txt './charm-kicker[metrics,systemd]'
      craftctl default
      cp --archive dispatch icon.svg README.md "$CRAFT_PART_INSTALL"
