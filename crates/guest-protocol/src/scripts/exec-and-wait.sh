#!/bin/sh
# exec-and-wait.sh NONCE COMMAND...
# Like exec.sh, but this shell stays, so that a death by signal has its usual exit code.
trap : INT QUIT
exec 3>&2 2>/dev/null
(
    printf '%s %s\n' "$1" "$$"
    shift
    exec 2>&3 3>&-
    become "$@"
)
set -- $?
# The caller sets this where input that nobody reads would fail the whole call.
[ -z "${_sk_drain-}" ] || { cat <&4 >/dev/null 3>&- & } 4<&0
exit "$1"
