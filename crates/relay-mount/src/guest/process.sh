# shellcheck shell=sh disable=SC2154
# Processes that outlive the exec that started them. Each has a file $run/NAME.pid with its pid
# and start time, so a pid that the kernel has since given to another process is never signalled.

# Sets $now to hundredths of a second since boot.
clock() {
    read -r now _ </proc/uptime
    now=$((${now%.*} * 100 + 1${now#*.} - 100))
}

nap() { sleep 0.05 2>/dev/null || sleep 1; }

# Sets $born for the pid $1. Fails for a zombie too: a sandbox's init may never reap it.
# One whose other threads have yet to end still holds its locks, so it counts as alive.
birth() {
    read -r stat 2>/dev/null <"/proc/$1/stat" || return
    # shellcheck disable=SC2086 # Split into fields.
    set -- ${stat##*) }
    born=${20}
    [ "$1" != Z ] || [ "${18}" -gt 1 ]
}

# spawn NAME COMMAND...
spawn() {
    pid_file=$run/$1.pid
    shift
    "$@" </dev/null >>"$log" 2>&1 &
    child=$!
    birth "$child" && echo "$child $born" >"$pid_file"
}

alive() {
    read -r pid started 2>/dev/null <"$run/$1.pid" || return
    case $pid in '' | *[!0-9]* | 0* | 1) return 1 ;; esac
    birth "$pid" && [ "$born" = "$started" ]
}

# await NAME SECONDS: fails if it still runs after that long.
await() {
    clock
    give_up=$((now + $2 * 100))
    while alive "$1"; do
        clock
        [ "$now" -lt "$give_up" ] || return 1
        nap
    done
}

signal() {
    alive "$1" || return 0
    kill "-$2" "-$pid" 2>/dev/null || kill "-$2" "$pid" 2>/dev/null
}

end() {
    signal "$1" TERM
    await "$1" 5 || { signal "$1" KILL && await "$1" 5; }
}

# each_process COMMAND: runs it with each name, and succeeds if it did for any.
each_process() {
    any=1
    for file in "$run"/*.pid; do
        file=${file##*/}
        "$1" "${file%.pid}" && any=0
    done
    return "$any"
}

end_all() {
    # First the one that starts others.
    end supervisor
    each_process end
}
