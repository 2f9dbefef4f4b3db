name: cluster-kicker
type: charm
summary: Canonical Kubernetes on machines, with a status that is always current.
description: |
  Runs the k8s snap as a control plane or as workers.

platforms:
  ubuntu@22.04:amd64:
  ubuntu@22.04:arm64:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:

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
        "$CRAFT_PART_BUILD[kubernetes,systemd]" charmlibs-snap
      craftctl default
