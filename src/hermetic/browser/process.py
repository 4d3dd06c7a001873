"""One life of the app's server: a process group, and the line on which it takes orders."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# Named and not imported, since the frameworks' layer is above this one.
_PROGRAM = "hermetic.integrations.serving"
_DRAIN = 5.0


class Gone(Exception):
    """Says how: "ended with status 1"."""


class Process:
    def __init__(self, listener: socket.socket, root: Path, env: Mapping[str, str], log: Path):
        ours, theirs = socket.socketpair()
        ours.setblocking(True)  # Whatever the suite's default timeout is.
        theirs.setblocking(True)
        files = theirs.fileno(), listener.fileno()
        with theirs, log.open("ab") as output:
            self._child = subprocess.Popen(
                [sys.executable, "-u", "-P", "-m", _PROGRAM, *map(str, files)],
                cwd=root,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=files,
                start_new_session=True,
            )
        self._line, self._lock = Connection(ours.detach()), threading.RLock()

    def tell(self, *order: object) -> None:
        with suppress(OSError):  # `hear` says so.
            self._line.send(order)

    def hear(self, patience: float) -> Any:
        """If no answer comes, or the wait is interrupted, the process is killed."""
        try:
            if self._line.poll(patience):
                return self._line.recv()
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(1)
            self.kill()
            status = self._child.returncode
            how = f"by signal {-status}" if status < 0 else f"with status {status}"
            raise Gone(f"ended {how}") from None
        except BaseException:
            self.kill()
            raise
        self.kill()
        raise Gone(f"gave no answer for {patience:g} s")

    def ask(self, patience: float, *order: object) -> Any:
        with self._lock:
            self.tell(*order)
            return self.hear(patience)

    def stop(self) -> None:
        try:
            self._child.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(_DRAIN)
        finally:
            self.kill()

    def kill(self) -> None:
        if not self._line.closed:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()
            self._line.close()
