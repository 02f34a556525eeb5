#!/bin/busybox sh
# shellcheck shell=dash
# The emulated machine's first process: mounts the host's files and hands over to kvm-serve.sh.
/bin/busybox --install -s /bin
set -e
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
for module in /modules/*; do insmod "$module"; done

mount -t virtiofs host /host
mount -t devtmpfs dev /host/dev
mkdir -p /host/dev/pts /host/dev/shm
mount -t devpts pts /host/dev/pts
mount -t tmpfs shm /host/dev/shm
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t tmpfs run /host/run
ln -s /proc/self/fd /host/dev/fd

mount /dev/vda /host/mnt
exec switch_root /host /bin/bash /mnt/kvm-serve.sh
