name: k8s
version: v1.34.3
summary: A test double of Canonical Kubernetes
description: Real Kubernetes services, driven by a stand-in for k8sd. For tests only.
confinement: classic
grade: devel

apps:
  k8s:
    command: wrappers/k8s
  k8sd:
    command: wrappers/stand-in k8sd
    daemon: simple
    install-mode: enable
  containerd:
    command: wrappers/service containerd
    daemon: notify
    install-mode: disable
    restart-condition: always
    start-timeout: 5m
    before: [kubelet]
  etcd:
    command: wrappers/service etcd
    daemon: simple
    install-mode: disable
    # Not in the real snap: etcd 3.4 can hang at stop while the API server is connected.
    stop-timeout: 5s
    before: [kube-apiserver]
  kube-apiserver:
    command: wrappers/service kube-apiserver
    daemon: simple
    install-mode: disable
    stop-timeout: 5s
    before: [kubelet, kube-controller-manager, kube-scheduler]
  kube-controller-manager:
    command: wrappers/service kube-controller-manager
    daemon: simple
    install-mode: disable
  kube-scheduler:
    command: wrappers/service kube-scheduler
    daemon: simple
    install-mode: disable
  kubelet:
    command: wrappers/kubelet
    daemon: simple
    install-mode: disable
  kube-proxy:
    command: wrappers/kube-proxy
    daemon: simple
    install-mode: disable
  k8s-apiserver-proxy:
    command: wrappers/stand-in k8sd.proxy
    daemon: simple
    install-mode: disable
