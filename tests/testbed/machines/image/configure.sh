#!/bin/sh
# Runs in the image's root file system before its first boot.
set -eu

: >/etc/machine-id
: >/etc/resolv.conf

systemctl enable container-quirks.service systemd-networkd.service
systemctl disable nginx.service systemd-networkd-wait-online.service

# The k8s snap runs its own containerd; the next three can fail or stall in a container; and the
# rest would spend the host's time on nothing.
systemctl mask containerd.service \
    dev-mqueue.mount systemd-binfmt.service systemd-networkd-wait-online.service \
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \
    e2scrub_reap.service fstrim.timer console-getty.service getty-static.service
