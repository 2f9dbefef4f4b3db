name: bench-kicked
type: charm
summary: The benchmark's minimal ops charm, with the library.
description: Shows its switch in its status, and watches what the benchmark lists for it.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  charm:
    plugin: uv
    source: .
    build-snaps: [astral-uv]
    build-packages: [gcc, libc6-dev, libsystemd-dev, pkg-config]
    build-environment: [UV_COMPILE_BYTECODE: "0"]
    override-build: |
      uv init --bare --no-workspace --name charm
      UV_FROZEN=false uv add --no-sync --no-workspace \
        --constraints ./charm-kicker/requirements/charm.txt './charm-kicker[systemd]'
      craftctl default
