# Named after a service that is otherwise the machine's own, as the chrony charm is.
name: cron
type: charm
summary: Runs nginx, and stays active whatever becomes of it.
description: An ordinary charm that knows nothing of this project, and never looks at its workload.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
config:
  options:
    port:
      type: int
      default: 8080
      description: Where nginx listens.
actions:
  pause:
    description: Stop nginx.
  restart:
    description: Restart a service, and succeed even if that fails.
    params:
      service: {type: string}
parts:
  charm:
    plugin: dump
    source: .
    prime: [dispatch]
