#!/bin/sh
# wire-outside.sh [NAME]
# Links the current network namespace to a new one, by default lab-world, and routes everything there.
# The labs run this inside themselves, where there is no other route.
set -eu
world=${1:-lab-world}

if [ -n "$(ip route show default)" ]; then
    echo "wire-outside: this namespace already has a default route" >&2
    exit 1
fi
# Otherwise a new bridge forwards no IPv6 for 2 s, which looks like a closed firewall.
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
ip netns add "$world"
ip link add wan type veth peer wan netns "$world"
ip -n "$world" -batch - <<END
link set lo up
link set wan up
addr add 203.0.113.2/24 dev wan
addr add 2001:db8::2/64 dev wan nodad
END
ip -batch - <<END
link set lo up
link set wan up
addr add 203.0.113.1/24 dev wan
addr add 2001:db8::1/64 dev wan nodad
route add default via 203.0.113.2
route add ::/0 via 2001:db8::2
END
