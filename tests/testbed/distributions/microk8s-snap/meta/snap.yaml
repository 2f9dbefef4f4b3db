name: microk8s
version: v1.34.3
summary: A test double of MicroK8s
description: Every service is enabled, and those that the node does not need exit. For tests only.
confinement: classic
grade: devel

apps:
  daemon-containerd:
    command: bin/service containerd
    daemon: notify
    restart-condition: always
  daemon-kubelite:
    command: bin/kubelite
    daemon: simple
    stop-timeout: 2s
    after: [daemon-containerd]
  daemon-apiserver-kicker:
    command: bin/service apiserver-kicker
    daemon: simple
    stop-timeout: 2s
  daemon-apiserver-proxy:
    command: bin/service apiserver-proxy
    daemon: simple
    stop-timeout: 2s
  daemon-cluster-agent:
    command: bin/service cluster-agent
    daemon: simple
    stop-timeout: 2s
  daemon-etcd:
    command: bin/service etcd
    daemon: simple
    stop-timeout: 2s
  daemon-flanneld:
    command: bin/service flanneld
    daemon: simple
    stop-timeout: 2s
  daemon-k8s-dqlite:
    command: bin/service k8s-dqlite
    daemon: simple
    stop-timeout: 2s
