name: nginx
type: charm
summary: A web server whose status is always current.
description: |
  An example of charm-kicker: two watches, a timer and a notice.

platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:

config:
  options:
    port:
      type: int
      default: 80
      description: The port to serve on.

parts:
  charm:
    plugin: uv
    source: .
    build-snaps: [astral-uv]
    build-environment:
      - UV_COMPILE_BYTECODE: "0"  # Juju drops file times, so Python would not trust the result.
    # Your own charm has a pyproject.toml and a uv.lock, and needs no override. This one makes
    # them here, from a clone of the library in ./charm-kicker.
    override-build: |
      uv init --bare --no-workspace --name charm
      UV_FROZEN=false uv add --no-sync --no-workspace \
        --constraints ./charm-kicker/requirements/charm.txt ./charm-kicker
      craftctl default
