#!/bin/sh
# The start of what the watcher reads from its pipe. Calls of `watch` and `forget` follow.
# The shell exits when the pipe closes, even in the middle of one.
watched=

# watch ID SCRIPT
watch() {
    forget "$1"
    watched="$watched $1"
    eval "script_$1=\$2"
}

# forget ID
forget() {
    case $watched in *" $1"*) watched=${watched%%" $1"*}${watched#*" $1"} ;; esac
    unset "script_$1"
}

# The target may be still in the making, or a network whose sandboxes are going only now.
persist() {
    for pause in 0 0.3 0.5 1 1 1 1 2 2 2 2 2 5 5 5 5 5 10 10 15 15 30; do
        sleep $pause
        (eval "$1") && return
    done
}

reap() {
    for id in $watched; do
        eval "persist \"\$script_$id\"" </dev/null &
    done
}

trap reap EXIT
