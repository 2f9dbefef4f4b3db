#!/bin/sh
# Runs a command in the builder's root file system, in the current folder and on the host's
# network. It needs mount and pid namespaces of its own.
# Usage: builder.sh ROOTFS CACHE COMMAND...
set -eu
rootfs=$1 cache=$2
shift 2

# Whatever the build changes, a build-package included, stays in this throwaway layer.
layer=$cache/layer
mkdir -p "$layer"
mount -t tmpfs tmpfs "$layer"
root=$layer/root
mkdir "$layer/upper" "$layer/work" "$root"
mount -t overlay overlay -o "lowerdir=$rootfs,upperdir=$layer/upper,workdir=$layer/work" "$root"

mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
for shared in "$cache" "$PWD"; do
    mkdir -p "$root$shared"
    mount --bind "$shared" "$root$shared"
done
for setting in /etc/resolv.conf /etc/hosts /etc/pip.conf /etc/ssl/certs/ca-certificates.crt; do
    [ ! -e "$setting" ] || cp --remove-destination --dereference "$setting" "$root$setting"
done

# charmcraft builds an Ubuntu base only on that Ubuntu.
rm "$root/etc/os-release"
printf 'NAME=Ubuntu\nID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\nVERSION_CODENAME=noble\n' \
    >"$root/etc/os-release"

exec chroot "$root" env --chdir="$PWD" "$@"
