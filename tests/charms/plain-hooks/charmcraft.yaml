name: plain-hooks
type: charm
summary: Runs nginx, and looks at it only in update-status.
description: An ordinary charm of shell hooks, with no dispatch, that knows nothing of this project.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
config:
  options:
    broken:
      type: boolean
      default: false
      description: Whether config-changed fails.
parts:
  charm:
    plugin: dump
    source: .
    prime: [hooks]
