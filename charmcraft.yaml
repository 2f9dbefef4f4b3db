name: cluster-kicker
type: charm
summary: Canonical Kubernetes on machines, with a status that is always current.
description: |
  Runs the k8s snap. Deploy it twice, as a control plane and as workers, and integrate the two.

  Each unit's status follows its workload within a second, with no help from update-status. A
  control plane of three survives the loss of any one machine, and moves its primary API endpoint
  without waiting for Juju to elect a leader.

assumes:
  - juju >= 3.6

config:
  options:
    role:
      type: string
      default: control-plane
      description: |
        "control-plane" or "worker". Set it when you deploy: a unit keeps its role once it has
        begun to bootstrap or join a cluster.
    channel:
      type: string
      default: 1.35-classic/stable
      description: |
        The channel from which to install the k8s snap. The snap is held, so it stays on its revision
        until you change this or run the upgrade action. Units then upgrade in turn, control planes
        first. It is not used while the k8s-snap resource is attached and not empty.
    min-workers:
      type: int
      default: 1
      description: |
        How many workers must be ready for the control plane to be active. With 0, the control
        plane needs no workers relation. Workers ignore it.
    bootstrap-config:
      type: string
      default: ""
      description: |
        YAML as for `k8s bootstrap --file`, with keys such as pod-cidr, service-cidr, extra-sans
        and cluster-config. Set it when you deploy: it cannot change after the bootstrap. Workers
        ignore it.

peers:
  peers:
    interface: cluster_kicker_peers

provides:
  workers:
    interface: cluster_kicker
    optional: true
  api:
    interface: cluster_kicker_api
    optional: true
  cos-agent:
    interface: cos_agent
    optional: true

requires:
  control-plane:
    interface: cluster_kicker
    limit: 1
    optional: true

resources:
  k8s-snap:
    type: file
    filename: k8s.snap
    description: |
      The k8s snap as a file, to install instead of asking the store. Its base snap must already
      be on a machine that has no store. An empty file means "use the channel".

actions:
  get-kubeconfig:
    description: |
      Return an administrator's kubeconfig for the primary API endpoint, with that endpoint and
      all healthy ones. Run it on any unit of the control plane.
    params:
      server:
        type: string
        description: |
          A host, host:port or https URL to use in place of the primary's, such as a public
          address or a load balancer. The API servers' certificates must hold it.
    additionalProperties: false
  upgrade:
    description: |
      Upgrade to the channel's newest revision, one control plane at a time and then the workers
      on the same channel. Run it on any unit of the control plane. On a unit whose upgrade has
      failed, it tries again. On a worker that is blocked because it cannot be drained, it
      upgrades with the pods still there, in spite of their disruption budgets.
    additionalProperties: false
  force-leave:
    description: |
      Take a worker whose relation has been removed out of its cluster, though it cannot be
      drained. This ends the pods that still run on it. Its volumes are kept.
    additionalProperties: false

platforms:
  ubuntu@22.04:amd64:
  ubuntu@22.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
  ubuntu@26.04:amd64:
  ubuntu@26.04:arm64:

parts:
  # From PyPI rather than from the snap store, which not every builder can reach.
  uv-deps:
    plugin: nil
    build-packages: [python3-pip]
    override-build: command -v uv || python3 -m pip install --target "$CRAFT_PART_INSTALL" uv==0.13.15
    prime: [-*]

  charm:
    plugin: uv
    after: [uv-deps]
    source: .
    source-subdir: charm/cluster-kicker
    build-packages: [gcc, libc6-dev, libsystemd-dev, pkg-config]
    build-environment:
      - UV_COMPILE_BYTECODE: "0"  # Juju drops file times, so Python would not trust the result.
    # The plugin wants a uv.lock. It is made here, from the pins, so that it names the builder's
    # own package index. The library is built as a wheel and installed like any other dependency.
    override-build: |
      cd "$CRAFT_PART_BUILD_WORK"
      rm -f pyproject.toml uv.lock  # Left by an earlier pack.
      uv init --bare --no-workspace --name charm
      UV_FROZEN=false uv add --no-sync --no-workspace \
        --constraints "$CRAFT_PART_BUILD/requirements/charm.txt" \
        "$CRAFT_PART_BUILD[metrics,systemd]" charmlibs-snap httpx2 lightkube pynacl
      craftctl default
      # Before 4.5, charmcraft looks for src/ only at the top of the source, and packs without it.
      cp --archive src "$CRAFT_PART_INSTALL"
      cp --archive dispatch icon.svg README.md "$CRAFT_PART_INSTALL"
