#!/bin/sh
# exec.sh NONCE COMMAND...
# The first line of output shows that the guest was reached, and names the session to signal.
printf '%s %s\n' "$1" "$$"
shift
become "$@"
