"""For the host of a `testkit::Engine`: a resolver at a private address, and two echo servers.

It prints `ready`, then a line for each thing that arrives, and serves until stdin ends.
"""

import sys
from functools import partial

import listeners
from labkit import sh

RESOLVER, PUBLIC = "10.99.0.53", "192.0.2.9"


def hear(line: str) -> None:
    print(line, flush=True)


if __name__ == "__main__":
    sh("ip", "link", "set", "lo", "up")
    for address in [RESOLVER, PUBLIC]:
        sh("ip", "address", "add", address, "dev", "lo")
        listeners.listen_tcp(hear, address, 7000, partial(listeners.echo_lines, hear, 7000))
    listeners.listen_udp(hear, RESOLVER, 53, partial(listeners.resolve, hear))
    hear("ready")
    sys.stdin.read()
