name: plain-nginx
type: charm
summary: Asks nginx for a page in update-status.
description: An ordinary ops charm that knows nothing of this project. It installs nothing.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  charm:
    plugin: uv
    source: .
    build-snaps: [astral-uv]
    override-build: |
      uv init --bare --no-workspace --name charm
      UV_FROZEN=false uv add --no-sync --no-workspace ops==3.9.0
      craftctl default
