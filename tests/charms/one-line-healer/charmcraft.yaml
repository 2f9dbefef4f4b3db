name: one-line-healer
type: charm
summary: Starts its service in update-status if that is down, and at no other time.
description: A charm that adds the library in one line. A notice stops its service.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
config:
  options:
    enable:
      type: boolean
      default: true
      description: Whether install enables the service.
    defer-start:
      type: boolean
      default: false
      description: Whether to defer the start event.
    stop:
      type: boolean
      default: false
      description: Whether config-changed stops the service.
actions:
  stop:
    description: Stop the service.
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
