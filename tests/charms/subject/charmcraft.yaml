type: charm
name: subject
summary: The charm under test in the fault tests and the chaos run.
description: It publishes its readings, logs each dispatch, and runs code that a test leaves for it.

platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:

config:
  options:
    nonce:
      type: int
      default: 0
      description: Change it to get a config-changed hook.

peers:
  peers:
    interface: subject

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
