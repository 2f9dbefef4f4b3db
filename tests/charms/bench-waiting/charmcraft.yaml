name: bench-waiting
type: charm
summary: Starts a slow server, and waits for it in one of four ways.
description: The benchmark chooses the way, and times it.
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
        --constraints ./charm-kicker/requirements/charm.txt ./charm-kicker tenacity
      craftctl default
config:
  options:
    way: {type: string, default: '', description: 'wait, tenacity, defer or plain-defer'}
    delay: {type: float, default: 0.0, description: Seconds until the server listens.}
