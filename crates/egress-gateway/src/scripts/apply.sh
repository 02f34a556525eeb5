#!/bin/bash
# apply.sh RESOLVER [SECRET-HOST]... <TAR: puts a policy in force, at a boot or in place of another.
set -euo pipefail
umask 077
mkdir -p /run/gateway
cd /run/gateway
: >busy
trap 'rm busy' EXIT
tar -xm --no-same-owner
resolver=$1
shift

# The CA's key is gone once it has signed, and its certificate is good for these names alone.
make_certificates() {
    local names permitted key
    printf -v names 'DNS:%s,' "$@"
    printf -v permitted 'permitted;DNS:%s,' "$@"
    # A day's margin, for a guest whose clock is behind.
    local new=(openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256
        -noenc -quiet -days 3650 -not_before "$(TZ=UTC printf '%(%Y%m%d%H%M%SZ)T' $((EPOCHSECONDS - 86400)))")
    key=$("${new[@]}" -subj '/O=Sandkeep gateway CA' -keyout - -out ca.pem \
        -addext basicConstraints=critical,CA:TRUE,pathlen:0 -addext keyUsage=critical,keyCertSign \
        -addext "nameConstraints=critical,${permitted}excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::")
    "${new[@]}" -subj '/O=Sandkeep gateway' -CA ca.pem -CAkey /dev/stdin -keyout leaf.pem.key \
        -out leaf.pem -addext "subjectAltName=${names%,}" -addext extendedKeyUsage=serverAuth <<<"$key"
}

start_proxy() {
    [[ -s haproxy.cfg ]] || return 0
    local takeover=()
    [[ $# = 0 || -e leaf.pem ]] || make_certificates "$@"
    # The old process hands over its listeners, and serves its connections to their end.
    [[ ! -e haproxy.pid ]] || takeover=(-x "$PWD/haproxy.sock" -sf "$(<haproxy.pid)")
    haproxy -D -f haproxy.cfg -p haproxy.pid "${takeover[@]}" 3>/proc/1/fd/1
}

start_resolver() {
    if [[ -e dnsmasq.pid ]]; then
        local old
        old=$(<dnsmasq.pid)
        kill "$old"
        while kill -0 "$old" 2>/dev/null; do sleep 0.005; done
    elif ! grep -q '^nameserver 127\.' /etc/resolv.conf; then
        # The guest shares this file.
        echo "nameserver $resolver" >/etc/resolv.conf
    fi
    dnsmasq -C dnsmasq.conf
}

# The addresses in an nftables set, as a filter for ss.
members() {
    nft list set inet sandkeep "$1" | grep -oE '[0-9a-f]*[.:][0-9a-f.:]+' | while read -r address; do
        printf ' or dst [%s]' "$address"
    done
}

cut_connections() {
    while read -r protocol set filter; do
        if [[ $set != - ]]; then
            peers=$(members "$set") || continue
            filter+=" and ( ${peers# or} )"
        fi
        ss --kill --numeric "--$protocol" -F - <<<"$filter" >/dev/null
    done <cuts
}

start_proxy "$@" &
proxy=$!
nft -f rules.nft
start_resolver
wait "$proxy"
cut_connections
