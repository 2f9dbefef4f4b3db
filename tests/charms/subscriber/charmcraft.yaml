name: subscriber
type: charm
summary: Written for juju_systemd_notices, with only its import changed.
description: |
  Packed with the charm plugin, with the library from a git URL and without its systemd extra.

platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:

config:
  options:
    subscribe:
      type: boolean
      default: true
      description: Whether install subscribes. False imitates a unit refreshed from the old library.

parts:
  charm:
    plugin: charm
    source: .
    build-packages: [git]
    charm-binary-python-packages: [charm-kicker @ git+file:///tmp/charm-kicker, ops]
    override-build: |
      rm -rf /tmp/charm-kicker && mv ./charm-kicker /tmp
      git -C /tmp/charm-kicker init --quiet
      git -C /tmp/charm-kicker add --all
      git -C /tmp/charm-kicker -c user.name=test -c user.email= commit --quiet --message All
      craftctl default
