name: plain-redis
type: charm
summary: Asks Redis for its process ID in update-status.
description: An ordinary charm of shell hooks that knows nothing of this project. It installs nothing.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  charm:
    plugin: dump
    source: .
    prime: [hooks]
