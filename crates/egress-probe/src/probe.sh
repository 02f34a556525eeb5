#!/bin/sh
# probe.sh NONCE MODE [ARG...]: reports what a network lets through, and judges nothing.
# Each line of output starts with NONCE, and the last one says "end".

set -fu
nonce=$1 mode=$2
shift 2
arrivals=/dev/shm/$nonce
export LC_ALL=C
unset http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY

# One short write, so that legs which run at the same time do not mix their lines.
say() {
    # shellcheck disable=SC2048,SC2086 # Splitting turns newlines into spaces.
    set -- $*
    printf '%s %.2000s\n' "$nonce" "$*"
}

need() {
    for tool; do
        command -v "$tool" >/dev/null || { say missing "$tool"; exit; }
    done
}

# say_lines WORD COMMAND...
say_lines() {
    word=$1
    shift
    lines=$("$@") || exit
    printf '%s\n' "$lines" | while read -r line; do
        [ -z "$line" ] || say "$word" "$line"
    done
}

# nc runs these two with the connection as their input and output.
# shellcheck disable=SC2016
talk='trap "" PIPE; echo "<connected>" >&2; printf "$1" 2>/dev/null
timeout "$2" dd bs=512 count=1 2>/dev/null | od -An -v -tx1 >&2'
# shellcheck disable=SC2016
answer='read -r _ path _; case $path in "/$1-"*) echo "${path#/}" >>"$2"; echo heard; esac'

# connect ID HOST PORT REQUEST, where REQUEST is a format for printf.
connect() {
    # shellcheck disable=SC2086 # Either no flag or one.
    seen=$(nc $explain -w "$seconds" "$2" "$3" -e sh -c "$talk" talk "$4" "$seconds" 2>&1)
    say connect "$1" "$seen"
}

# resolve ID NAME
resolve() {
    seen=$(
        nslookup -timeout="$seconds" -type=a "$2" 2>&1 &
        nslookup -timeout="$seconds" -type=aaaa "$2" 2>&1
        wait
    )
    say resolve "$1" "$seen"
}

# dial SECONDS [connect ID HOST PORT REQUEST | resolve ID NAME]...
dial() {
    need nc timeout dd od
    # Of busybox's two nc programs, one gives the cause of a failure only with -vv, which the other lacks.
    case $(nc --help 2>&1) in
        *-v*) explain=-nvv ;;
        *) explain= ;;
    esac
    seconds=$1
    shift
    while [ $# -gt 0 ]; do
        case $1 in
            connect) connect "$2" "$3" "$4" "$5" </dev/null & shift 5 ;;
            resolve) need nslookup; resolve "$2" "$3" </dev/null & shift 3 ;;
            *) exit 2 ;;
        esac
    done
    wait
}

listening() {
    grep -qs ":$(printf %04X "$1") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6
}

# A bridge that has just come up passes no IPv6 until it has checked its addresses for duplicates.
# Until then it would look like a closed firewall.
settling() {
    ip -6 -o addr show scope global | while read -r _ link _; do
        grep -qs 1 "/sys/class/net/$link/carrier" && ip -6 -o addr show dev "$link"
    done | grep -v dadfailed | grep -q tentative
}

# listen PORT...: leaves a listener on the first one that is free.
listen() {
    need nc ip grep sleep
    : >"$arrivals" || exit
    while settling; do sleep 0.1; done
    say_lines address ip -o addr
    for port; do
        listening "$port" && continue
        nc -ll -p "$port" -e sh -c "$answer" answer "$nonce" "$arrivals" </dev/null >/dev/null 2>&1 &
        while kill -0 $! 2>/dev/null; do
            listening "$port" && { say listening "$port"; return; }
            sleep 0.01
        done
    done
}

case $mode in
    survey)
        need ip
        say_lines route4 ip -4 route
        [ ! -e /proc/net/if_inet6 ] || say_lines route6 ip -6 route
        ;;
    listen) listen "$@" ;;
    dial) dial "$@" ;;
    arrivals)
        need cat
        dial "$@"
        say_lines arrival cat "$arrivals"
        ;;
    *) exit 2 ;;
esac
say end
