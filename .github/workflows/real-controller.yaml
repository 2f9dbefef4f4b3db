# NOT YET RUN: this workflow has been checked with actionlint, and nothing more.
name: Integration suite on a real controller

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  integration:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        juju: [3.6/stable, 4.0/stable]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Set up LXD
        uses: canonical/setup-lxd@v0.1.3

      - name: Let containers run Kubernetes
        run: |
          lxc profile set default security.nesting=true security.privileged=true \
            linux.kernel_modules=ip_tables,ip6_tables,nf_nat,overlay,br_netfilter
          printf '%s\n' 'lxc.apparmor.profile=unconfined' 'lxc.mount.auto=proc:rw sys:rw cgroup:rw' \
            'lxc.cgroup.devices.allow=a' 'lxc.cap.drop=' | lxc profile set default raw.lxc -
          lxc profile device add default kmsg unix-char source=/dev/kmsg path=/dev/kmsg

      - name: Bootstrap a controller
        env:
          CHANNEL: ${{ matrix.juju }}
        run: |
          sudo snap install charmcraft --classic
          sudo snap install juju --channel "$CHANNEL"
          mkdir -p ~/.local/share
          juju bootstrap localhost real

      - name: Run the suite
        run: make integration CONTROLLER=real
