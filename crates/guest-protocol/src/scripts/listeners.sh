#!/bin/sh
# listeners.sh PORT-IN-HEX
# Waits until something listens on the port, then prints its rows of the kernel's socket tables.
[ -r /proc/net/tcp ] || exit 127
found=
# It gives up now and then, so that it cannot outlive its caller for long.
tries=200
while [ $((tries -= 1)) -gt 0 ]; do
    for table in /proc/net/tcp /proc/net/tcp6; do
        [ -r $table ] || continue
        while read -r slot near far state _; do
            case "$near $state" in *":$1 0A") found=yes && echo "$slot $near $far $state" ;; esac
        done <$table
    done
    [ -z "$found" ] && sleep 0.02 || exit 0
done
