name: exporter
type: charm
subordinate: true
summary: Runs a service of its own beside a principal.
description: An ordinary subordinate that knows nothing of this project, and restarts its service.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
requires:
  principal:
    interface: juju-info
    scope: container
parts:
  charm:
    plugin: dump
    source: .
    prime: [dispatch]
