#!/bin/sh
# exec.sh NONCE COMMAND...
# The first line of output shows that the guest was reached, and names the session to signal.
# This shell stays, so that a death by signal has its usual exit code on every backend.
trap : INT QUIT
exec 3>&2 2>/dev/null
(
    printf '%s %s\n' "$1" "$$"
    shift
    exec "$@" 2>&3 3>&-
)
exit $?
