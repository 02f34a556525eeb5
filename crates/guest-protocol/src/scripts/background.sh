#!/bin/sh
# background.sh PROGRAM COMMAND...
# Leaves COMMAND, which runs PROGRAM, in a session of its own with no streams.
command -v "$1" >/dev/null || { echo "$1: not found" >&2 && exit 127; }
shift
_sk_setsid=$(
    PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
    command -v setsid || { echo "setsid: not found" >&2 && exit 127; }
) || exit
# The second setsid has to fork. With `&` instead, the command would start with INT ignored.
# shellcheck disable=SC2154 # the caller sets it
("$_sk_setsid" "$_sk_setsid" /bin/sh -c "$_sk_launcher" sandkeep "$@") </dev/null >/dev/null 2>&1
exit
