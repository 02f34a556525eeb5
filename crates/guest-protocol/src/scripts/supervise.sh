#!/bin/sh
# supervise.sh STATE COMMAND...
# Keeps COMMAND's pid and start time in STATE.pid, and its exit code in STATE.exit.
# Descriptor 4 tells detach.sh that it runs. Descriptor 5 is a FIFO that closes when it has ended.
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

(
    note && echo >&4
    exec 2>&3 3>&- 4>&- 5>&-
    become "$@"
)
echo $? >"$_sk_state.exit"
