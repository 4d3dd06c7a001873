"""Take local connections in the background, out of reach of a test's mocks."""

import _socket
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hermetic.network.policy import LOOPBACK


class _Thread(threading.Thread):
    """Out of reach of a test that mocks `threading.Thread`, or its `start`."""

    start = threading.Thread.start


class Socket(socket.socket):
    """Out of reach of a plugin that replaces `socket.socket`."""


def listen(serve: Callable[[socket.socket, int], None], port: int) -> int:
    """Returns the local port that stands in for this one, from now until the process ends."""
    listener = _socket.socket()
    listener.bind((LOOPBACK, 0))
    listener.listen(512)
    listener.setblocking(True)

    def accept() -> None:
        while True:
            with suppress(OSError):
                in_background(serve, accepted(listener), port)

    in_background(accept)
    return int(listener.getsockname()[1])


def accepted(listener: Any) -> socket.socket:
    """As `accept()`, which would make it of whatever `socket.socket` now is."""
    return Socket(fileno=listener._accept()[0])


def in_background(work: Callable[..., None], *args: object) -> threading.Thread:
    thread = _Thread(target=work, args=args, name="hermetic-mocks", daemon=True)
    thread.start()
    return thread
