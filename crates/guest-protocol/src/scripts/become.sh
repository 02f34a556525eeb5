#!/bin/sh
# Defines `become COMMAND...`, which runs COMMAND in this shell's place.
become() {
    # The shell added these. If the user set one, `env` sets it again.
    unset PWD OLDPWD SHLVL _
    if [ "$1 ${2-}" = "env --" ] && ! command -v env >/dev/null; then
        shift
        [ ! -x /usr/bin/env ] || exec /usr/bin/env "$@"
        exec /bin/env "$@"
    fi
    exec "$@"
}
