name: subscriber
type: charm
summary: Written for juju_systemd_notices, with only its import changed.
description: |
  Packed with the charm plugin, and without the library's systemd extra.

platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:

config:
  options:
    subscribe:
      type: boolean
      default: true
      description: Whether install subscribes. If not, the unit is as one that was refreshed.

parts:
  charm:
    plugin: charm
    source: .
    charm-binary-python-packages: [./charm-kicker, ops]
    prime: [-charm-kicker]
