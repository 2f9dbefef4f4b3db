name: bench-bare
type: charm
summary: The benchmark's minimal ops charm.
description: Shows its switch in its status, whenever something runs it.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  charm:
    plugin: uv
    source: .
    build-snaps: [astral-uv]
    build-environment: [UV_COMPILE_BYTECODE: "0"]
    override-build: |
      uv init --bare --no-workspace --name charm
      UV_FROZEN=false uv add --no-sync --no-workspace \
        --constraints ./charm-kicker/requirements/charm.txt ops
      craftctl default
