"""Catch what is sent on a connected UDP socket, where no one sees `send` being called.

Connecting sends nothing, and programs do it just to learn their own address. So a socket that may
not reach its peer is connected to a local one instead, and only a datagram is an attempt.
"""

import _socket

from hermetic.network.policy import DNS_PORT, LOOPBACK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Attempt = dict[str, Any]

_MOST = 128
_RECORDS = {1: "A", 28: "A", 2: "NS", 5: "CNAME", 12: "PTR", 15: "MX", 16: "TXT", 33: "SRV"}


def question(datagram: bytes) -> tuple[str, str] | None:
    """The name and record type that a DNS query asks for."""
    labels, at = [], 12
    while at < len(datagram) and 0 < datagram[at] < 64:
        labels.append(datagram[at + 1 : at + 1 + datagram[at]].decode("ascii", "replace"))
        at += 1 + datagram[at]
    if not labels or len(datagram) < at + 3:
        return None
    return ".".join(labels).lower(), _RECORDS.get(
        int.from_bytes(datagram[at + 1 : at + 3]), "other"
    )


def datagram_attempt(host: str, port: int, datagram: bytes) -> "Attempt":
    if port == DNS_PORT and (asked := question(datagram)):
        return {"kind": "dns", "host": asked[0], "record": asked[1]}
    return {"kind": "udp", "host": host, "port": port}


def local_address(family: int, port: int) -> tuple[str, int]:
    return (f"::ffff:{LOOPBACK}" if family == _socket.AF_INET6 else LOOPBACK), port


class Traps:
    def __init__(self) -> None:
        self.set: dict[_socket.socket, tuple[str, int, Any]] = {}

    def add(self, host: str, port: int, note: object) -> int:
        """Returns the local port that stands in for this peer."""
        if len(self.set) >= _MOST:  # Its sender stays cut off, and is no longer reported.
            self._remove(next(iter(self.set)))
        trap = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
        trap.bind((LOOPBACK, 0))
        trap.setblocking(False)
        self.set[trap] = host, port, note
        return int(trap.getsockname()[1])

    def sprung(self) -> "Iterator[tuple[Attempt, Any]]":
        """Each first datagram, with its trap's note. The trap is then closed."""
        for trap, (host, port, note) in list(self.set.items()):
            try:
                datagram = trap.recv(512)
            except OSError:
                continue
            self._remove(trap)
            yield datagram_attempt(host, port, datagram), note

    def _remove(self, trap: _socket.socket) -> None:
        self.set.pop(trap, None)
        trap.close()
