#!/bin/sh
# Runs in the image's root file system. Puts uutils and sudo-rs where Ubuntu 26.04 has them.
set -eu

# Each of GNU's programs stays, with a prefix. Ubuntu keeps GNU's cp, mv and rm in use.
for path in $(dpkg --listfiles coreutils | grep '^/usr/s\?bin/'); do
    name=${path##*/}
    cp "$path" "${path%/*}/gnu$name"
    case $name in cp | mv | rm) continue ;; esac
    rust=/usr/lib/cargo/bin/coreutils/$name
    [ ! -e "$rust" ] || { ln -s "$rust" "$path.new" && mv "$path.new" "$path"; }
done

mv /usr/bin/sudo /usr/bin/sudo.ws
update-alternatives --install /usr/bin/sudo sudo /usr/lib/cargo/bin/sudo 50
