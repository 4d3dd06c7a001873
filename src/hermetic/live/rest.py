"""Find a moment at which nothing is on its way: no thread, query or notification.

Linux tells whether a thread is asleep and how often it has been woken. Whatever is handed on wakes
its receiver before its sender sleeps. So if two looks find everyone asleep and none woken in
between, nothing is left but timers.
"""

import os
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hermetic.postgres.connection import Connection, ConnectionLost
from hermetic.redis.keys import Keys
from hermetic.sandbox import Sandbox

GRACE = 0.05
"""Seconds allowed for what cannot be seen: a server elsewhere, or any off Linux."""
HAS_PROC = Path(f"/proc/self/task/{os.getpid()}/children").exists()
_GLANCE = 0.002
_SWITCHES = re.compile(rb"ctxt_switches:\s+(\d+)")
_ASLEEP = re.compile(rb"State:\s+[SZXT]")
_WORKING = """
    select coalesce(wait_event_type, '') from pg_stat_activity
    where datname = current_database() and state = 'active' and pid <> pg_backend_pid()
      and backend_type = $1
"""


class Watch:
    def __init__(self, sandbox: Sandbox, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` is called between the two looks, so what it reads holds for that moment."""
        self._sandbox, self._meanwhile = sandbox, meanwhile
        self._servers: dict[str, tuple[Connection, str, str]] = {}
        self._redis = [w._server for w in sandbox.controls.leaks.watchers if isinstance(w, Keys)]

    @property
    def sees_all(self) -> bool:
        return HAS_PROC and all(h.admin.private for h in self._sandbox.hosts.values())

    def busy(self) -> str | None:
        """Who is still at work, if anyone."""
        try:
            return self._busy()
        except ConnectionLost:  # A test may have ended every session but its own.
            self.close()
            return self._busy()

    def _busy(self) -> str | None:
        for name in self._sandbox.hosts.keys() - self._servers.keys():
            self._connect(name)
        if isinstance(before := self._look(), str):
            return before
        for connection, _, _ in self._servers.values():
            if waits := connection.column(_WORKING, "client backend"):
                return "a query is waiting for a lock" if "Lock" in waits else "a query is running"
        # These answer in turn, so whatever the app had asked of them is answered by then.
        self._sandbox.gate.flush()
        for server in self._redis * 2:
            server.call(("ping",))
        self._meanwhile()
        if not HAS_PROC:
            spent = time.process_time() - time.thread_time()
            time.sleep(_GLANCE)
            is_idle = time.process_time() - time.thread_time() - spent < _GLANCE / 100
            return None if is_idle else "a thread is running"
        return None if self._look() == before else "a thread keeps waking"

    def _connect(self, name: str) -> None:
        address = self._sandbox.hosts[name].admin
        connection, own, postmaster = Connection(address), "", ""
        if HAS_PROC and address.private:
            own = str(connection.value("select pg_backend_pid()"))
            postmaster = _read(f"/proc/{own}/stat").rpartition(b")")[2].split()[1].decode()
        self._servers[name] = connection, own, postmaster

    def _look(self) -> dict[str, list[bytes]] | str:
        if not HAS_PROC:
            return {}
        me = str(threading.get_native_id())
        watched = [f"self/task/{task}" for task in os.listdir("/proc/self/task") if task != me]  # noqa: PTH208
        for _, own, postmaster in self._servers.values():
            if postmaster:
                backends = _read(f"/proc/{postmaster}/task/{postmaster}/children").decode().split()
                watched += [pid for pid in (postmaster, *backends) if pid != own]
        woken = {}
        for each in watched:
            if not _ASLEEP.search(status := _read(f"/proc/{each}/status")):
                return "a thread is running" if "/" in each else "Postgres is working"
            woken[each] = _SWITCHES.findall(status, len(status) - 100)
        return woken

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1][0].close()


def _read(path: str) -> bytes:
    """Nothing, for one that has just ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        file = os.open(path, os.O_RDONLY)
        try:
            return os.read(file, 65536)
        finally:
            os.close(file)
    return b""
