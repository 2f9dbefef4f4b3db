name: status-kicker
type: charm
subordinate: true
summary: Instant status for a machine charm that you cannot change.
description: |
  Watches services, snaps, files, ports and endpoints on its principal's machine, and runs the
  principal's update-status hook the moment one of them changes. Nothing changes in the principal.

assumes:
  - juju >= 3.6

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
    watches:
      type: string
      default: ""
      description: |
        What to watch, as YAML: a name, one kind, and that kind's options. For example, for
        Debian's or Ubuntu's packages of PostgreSQL and nginx:

          db: {service: postgresql.service}
          site: {http: "http://127.0.0.1/", wake_on: [nginx.service]}
    preset:
      type: string
      default: ""
      description: |
        "k8s" adds the watches for Canonical's k8s and k8s-worker charms: the snap, k8sd and this
        machine's Node. A watch of the same name in `watches` takes the place of the preset's.
    recheck:
      type: boolean
      default: false
      description: |
        Repeat the hook while the principal's status is not active, with a gap that grows from 2
        seconds to 5 minutes. For a principal that sees things which no watch does.
    every:
      type: string
      default: ""
      description: |
        Also run the hook this often, such as "90s" or "10m": an update-status interval for this
        application alone.

actions:
  status:
    description: Show whether kicks get through, and what each watch reads.
  kick:
    description: Run the principal's update-status hook as soon as this action has ended.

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
