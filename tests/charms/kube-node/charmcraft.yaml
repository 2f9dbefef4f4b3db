name: kube-node
type: charm
summary: Reports on the Kubernetes node that its machine is, only in update-status.
description: Installs nothing, and knows nothing of this project.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  charm:
    plugin: dump
    source: .
    prime: [hooks]
