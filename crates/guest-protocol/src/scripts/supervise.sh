#!/bin/sh
# supervise.sh STATE COMMAND...
# Keeps COMMAND's pid and start time in STATE.pid, and its exit code in STATE.exit.
# Descriptor 4 tells detach.sh that it runs, or has failed to. Descriptor 5 is a FIFO that closes when it has ended.
_sk_state=$1
shift
trap : HUP INT QUIT TERM
exec 3>&2 2>/dev/null

note() {
    read -r _sk_stat </proc/self/stat
    # shellcheck disable=SC2086 # field 20 after the name is the start time
    set -- ${_sk_stat##*) }
    echo "${_sk_stat%% *} ${20}" >"$_sk_state.pid"
}

can_run() {
    case $1 in
    */*) [ -f "$1" ] && [ -x "$1" ] ;;
    env) ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

(
    # Of a program that cannot run, the caller hears only once the exit code is there to be read.
    note && can_run "$1" && echo >&4
    exec 2>&3 3>&- 4>&- 5>&-
    become "$@"
)
echo $? >"$_sk_state.exit" && echo >&4
