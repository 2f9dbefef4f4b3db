name: healer
type: charm
summary: Restarts its service in update-status, if that is down.
description: |
  An ordinary charm of shell hooks that knows nothing of this project. Most options are shell
  commands, which find the service's name in $service.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
peers:
  peers:
    interface: healer_peers
config:
  options:
    service:
      type: string
      default: nginx
      description: The service to look after. The charm installs only nginx.
    first:
      type: string
      default: ""
      description: What update-status does before anything else.
    check:
      type: string
      default: systemctl is-active --quiet $service
      description: Succeeds if the service is up.
    restart:
      type: string
      default: systemctl restart $service
      description: What update-status does if the check fails. With none, it only reports.
    configure:
      type: string
      default: ""
      description: What config-changed does.
parts:
  charm:
    plugin: dump
    source: .
    prime: [hooks]
