#!/bin/sh
# prepare.sh LOG WORKDIR SHM-BYTES [TMPFS-PATH TMPFS-OPTIONS]...
# Sets up what a restore has no flag for. A resumed guest has it all, and is left alone.
# LOG is `fresh` to empty the workload's log. An empty size is the kernel's default.
set -e
[ ! -d /dev/shm/.sandkeep ] || exit 0
log=$1 workdir=$2 shm=$3
shift 3
[ -z "$shm" ] || mount -o "remount,size=$shm" /dev/shm
while [ $# -gt 0 ]; do
    mkdir -p "$1"
    mount -t tmpfs -o "$2" tmpfs "$1"
    shift 2
done
mkdir -p /.sandkeep "$workdir"
[ "$log" != fresh ] || rm -f /.sandkeep/stdout /.sandkeep/stderr
# The workload may run as any user.
umask 0
: >>/.sandkeep/stdout
: >>/.sandkeep/stderr
mkdir -m 1777 /dev/shm/.sandkeep
