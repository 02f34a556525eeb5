#!/bin/sh
# signal.sh SESSION SIGNAL SPARED
# Signals each process of an exec's session but SPARED, a wrapper that reports how the command ended.
# Prints the pids that it signals. After KILL, success means that all were seen to be gone.
session=$1 signal=$2 spared=$3

find_members() {
    members=
    for file in /proc/[0-9]*/stat; do
        read -r stat 2>/dev/null <"$file" || continue
        # shellcheck disable=SC2086 # the fields: state, parent, group, session
        set -- ${stat##*) }
        if [ "$4" = "$session" ] && [ "$1" != Z ] && [ "${stat%% *}" != "$spared" ]; then
            members="$members ${stat%% *}"
        fi
    done
    [ -n "$members" ]
}

rounds=0
while find_members; do
    echo "$members"
    for pid in $members; do
        kill "-$signal" "$pid" || [ ! -d "/proc/$pid" ] || exit 1
    done
    [ "$signal" = KILL ] || exit 0
    rounds=$((rounds + 1))
    [ "$rounds" -lt 200 ] || exit 1
    [ "$rounds" -lt 3 ] || sleep 0.02
done
exit 0
