#!/bin/sh
# The first process of a bed's pid and mount namespaces. It runs LXD from a root file system of
# its own, so that nothing is installed on the host and an LXD that is already there never notices.
# Usage: daemon.sh FOLDER ROOTFS
set -eu
folder=$1 rootfs=$2 root=$1/root
trap ': >"$folder/exited"' EXIT

mkdir "$root"
mount --bind "$rootfs" "$root"
mount -o remount,bind,ro "$root"
for scratch in run tmp var; do mount -t tmpfs tmpfs "$root/$scratch"; done
mkdir -p "$root$folder" "$root/var/lib/lxc"
mount --bind "$folder" "$root$folder"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -t sysfs sysfs "$root/sys" # A fresh one, which shows this network namespace's devices.
mount --rbind /sys/fs/cgroup "$root/sys/fs/cgroup"

echo root:1000000:1000000000 >"$folder/ids"
mount --bind "$folder/ids" "$root/etc/subuid"
mount --bind "$folder/ids" "$root/etc/subgid"
mount --bind /dev/null "$root/etc/resolv.conf"

# Not chroot, inside which the kernel refuses to make user namespaces.
cd "$root"
pivot_root . mnt
umount --lazy /mnt

LXD_DIR=$folder/lxd LXD_SECURITY_APPARMOR=false lxd &
wait $! # Also reaps the orphans that a first process inherits.
