"""End a process together with all that it started."""

import os
import select
import signal
import sys
import time
from contextlib import suppress

import psutil

_SET_CHILD_SUBREAPER = 36
_GRACE = 3.0


def lead() -> None:
    """Start a process group and, on Linux, adopt its orphans so that `end` finds them."""
    os.setsid()
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end(leader: int) -> None:
    """Kill the leader's group. What has left it, such as a server, may first tidy up."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(leader)
        if leader != os.getpid():
            root.suspend()
        known: set[psutil.Process] = set()
        until = time.monotonic() + _GRACE
        while alive := [p for p in known.union(root.children(recursive=True)) if _is_alive(p)]:
            for process in alive:
                with suppress(psutil.NoSuchProcess, ProcessLookupError):
                    if os.getpgid(process.pid) == leader or time.monotonic() > until:
                        process.kill()
                    elif process not in known:
                        process.terminate()
            known.update(alive)
            select.select([], [], [], 0.02)  # A sleep would move the frozen clock.
        root.kill()


def end_group(leader: int) -> None:
    """Kill what remains of the group of a leader that is gone."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _is_alive(process: psutil.Process) -> bool:
    try:
        # One that runs as another user, as after sudo, is beyond us.
        process.send_signal(0)
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
