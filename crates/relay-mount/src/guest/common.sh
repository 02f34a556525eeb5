# shellcheck shell=sh disable=SC2034,SC2154
# What every request needs. The host puts the settings in front of it.

# Copied to a variable that is not exported, so that no child inherits it.
unset token
token=${SANDKEEP_RELAY_TOKEN-}
unset SANDKEEP_RELAY_TOKEN
export LC_ALL=C
uid=$(id -u)
base=${SANDKEEP_RELAY_HOME:-/tmp/sandkeep-relay-$uid}

field() { printf '%s\000%s\000' "$1" "$2"; }

# field_from KEY COMMAND...
field_from() {
    printf '%s\000' "$1"
    shift
    "$@" 2>/dev/null
    printf '\000'
}

# Runs a request and frames its fields as marked ASCII lines, which survive any provider.
reply() {
    { ("$@") && field end ''; } | base64 | sed "s/^/relay-$nonce:/"
}

# Ends the request with an error.
refuse() {
    field error "$1"
    field detail "${2-}"
    exit 0
}

# Sets $home, which outlasts the mount, and $run, which is in memory and holds the token and pids.
locate() {
    home=$base/$1
    run=
    for memory in /dev/shm /run /tmp; do
        if [ -w "$memory" ] && [ "$(stat -f -c %T "$memory")" = tmpfs ]; then
            run=$memory/sandkeep-relay-$uid-$1
            break
        fi
    done
}

list_mounts() {
    for saved in "$base"/*/mount.json; do
        [ -f "$saved" ] || continue
        saved=${saved%/*}
        locate "${saved##*/}"
        if [ -d "$run" ]; then key=running; else key=stopped; fi
        field_from "$key" cat "$home/mount.json"
    done
}
