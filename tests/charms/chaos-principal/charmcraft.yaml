name: chaos-principal
type: charm
summary: Reports on two services, or restarts them, and records each of its hooks.
description: |
  An ordinary charm that knows nothing of this project. The chaos run installs its services, and
  steers it through files in the unit's folder under /srv.
config:
  options:
    nonce:
      type: int
      default: 0
      description: A new value makes Juju run config-changed.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  charm:
    plugin: dump
    source: .
    prime: [dispatch]
