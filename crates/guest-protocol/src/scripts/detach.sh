#!/bin/sh
# detach.sh SUPERVISOR NAME STDOUT STDERR COMMAND...
# Leaves COMMAND running under supervise.sh, and returns once it has a pid.
# The command inherits this environment, so no variable of the user's is changed here.
_sk_tools=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
_sk_supervisor=$1 _sk_state=/dev/shm/.sandkeep/$2 _sk_out=$3 _sk_err=$4
shift 4
_sk_setsid=$(
    export PATH="$_sk_tools"
    { [ -d /dev/shm/.sandkeep ] || mkdir -m 1777 /dev/shm/.sandkeep; } && mkfifo -m 666 "$_sk_state.fifo" &&
        { command -v setsid || { echo "setsid: not found" >&2 && exit 127; }; }
) || exit
# The second setsid has to fork. With `&` instead, the command would start with INT ignored.
"$_sk_setsid" "$_sk_setsid" /bin/sh -c "$_sk_supervisor" sandkeep "$_sk_state" "$@" \
    4>&1 5<>"$_sk_state.fifo" </dev/null >>"$_sk_out" 2>>"$_sk_err" | read -r _
