"""A port that stands in for a server until something connects, and then relays to it.

The xdist controller imports conftest and so needs an address, which it seldom uses.
"""

import os
import select
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from hermetic.errors import HermeticError


class Standby:
    def __init__(self, host: str, connect: Callable[[], socket.socket]) -> None:
        self._listener = socket.create_server((host, 0))
        self.port: int = self._listener.getsockname()[1]
        self._connect = connect
        self._closing = os.pipe()
        self._thread = _in_background(self._accept)

    def _accept(self) -> None:
        waiting = select.poll()
        for source in (self._listener, self._closing[0]):
            waiting.register(source, select.POLLIN)
        with self._listener:
            while self._closing[0] not in dict(waiting.poll()):
                client, _ = self._listener.accept()
                try:
                    server = self._connect()
                except (HermeticError, OSError) as error:
                    print(error, file=sys.stderr)
                    client.close()
                else:
                    _in_background(_relay, client, server)

    def close(self) -> None:
        os.write(self._closing[1], b"1")  # No connection could wake it once the seal is lost.
        self._thread.join()
        for end in self._closing:
            os.close(end)


def _relay(client: socket.socket, server: socket.socket) -> None:
    with client, server:
        replies = _in_background(_pour, server, client)
        _pour(client, server)
        replies.join()


def _pour(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(1 << 16):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _in_background(work: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, name="hermetic-standby", daemon=True)
    thread.start()
    return thread
