"""Takes two open files: the line to the test's process, and the socket to listen on."""

import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from hermetic import system


def _listen(line: Connection, orders: "SimpleQueue[Any]", parent: int) -> None:
    """However the test's process ends, this one and its children end with it."""
    with suppress(EOFError, OSError):
        while os.getppid() == parent:  # A fork of it may hold the line open.
            if line.poll(1):
                orders.put(line.recv())
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    control, listener = files = [int(word) for word in sys.argv[1:]]
    del sys.argv[1:]
    for file in files:
        os.set_inheritable(file, False)
    line, orders = Connection(control), SimpleQueue[Any]()
    config, sys.path[:], restarts = line.recv()
    threading.Thread(target=_listen, args=(line, orders, os.getppid()), daemon=True).start()
    try:
        from hermetic.integrations.serving import server

        server.run(config, restarts, listener, orders, line.send)
    except Exception as error:
        from hermetic.integrations.serving.traffic import told

        print(told(error), file=sys.stderr)
        system.exit_at_once(1)
    system.exit_at_once()


main()
