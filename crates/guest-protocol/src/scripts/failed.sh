#!/bin/sh
# failed.sh NAME LOG
# Exits as the supervised command NAME did, showing its log's end; with 0 while it runs.
state=/dev/shm/.sandkeep/$1

# Whether a process of the command's session, its supervisor too, is doing anything but waiting.
is_busy() {
    read -r pid _ <"$state.pid" && read -r stat <"/proc/$pid/stat" || return 0
    # shellcheck disable=SC2086 # the fields: state, parent, group, session
    set -- ${stat##*) }
    session=$4
    for file in /proc/[0-9]*/stat; do
        read -r stat <"$file" || return 0
        # shellcheck disable=SC2086
        set -- ${stat##*) }
        [ "$4" != "$session" ] || [ "$1" = S ] || return 0
    done
    return 1
}

# One that was started a moment ago may be about to fail. A look can miss a handover, so two must agree.
rounds=0
while [ ! -s "$state.exit" ] && [ "$rounds" -lt 20 ] && { is_busy || is_busy; } 2>/dev/null; do
    rounds=$((rounds + 1))
    sleep 0.01
done
read -r code 2>/dev/null <"$state.exit" || exit 0
tail -n 20 "$2" >&2
exit "$code"
