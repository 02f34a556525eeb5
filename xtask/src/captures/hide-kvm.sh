#!/bin/sh
# Runs a command with a /dev that has no kvm. It needs a mount namespace of its own.
set -eu
dev=$HOME/dev
mount -t tmpfs dev "$dev"
for device in null zero random urandom; do
    : >"$dev/$device"
    mount --bind "/dev/$device" "$dev/$device"
done
mkdir "$dev/shm"
ln -s /proc/self/fd "$dev/fd"
mount --rbind "$dev" /dev
exec "$@"
