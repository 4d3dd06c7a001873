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
from typing import NamedTuple

from hermetic.determinism.wallclock import real_sleep
from hermetic.postgres.connection import Connection, ConnectionLost, Rejected
from hermetic.redis.keys import Keys
from hermetic.sandbox import Sandbox

Look = dict[str, list[bytes]]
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
_BYSTANDERS = """
    select pid::text from pg_stat_activity
    where pid = pg_backend_pid() or datname is null and backend_type <> 'client backend'
    order by pid <> pg_backend_pid()
"""


class _Server(NamedTuple):
    connection: Connection
    postmaster: str
    """Its process, where that can be seen."""
    bystanders: list[str]


class Watch:
    def __init__(self, sandbox: Sandbox, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` is called between the two looks, so what it reads holds for that moment."""
        self._sandbox, self._meanwhile = sandbox, meanwhile
        self._servers: dict[str, _Server] = {}
        self._idle: Look | None = None
        self._redis = [w.server for w in sandbox.controls.leaks.watchers if isinstance(w, Keys)]

    @property
    def sees_all(self) -> bool:
        return HAS_PROC and all(h.admin.private for h in self._sandbox.hosts.values())

    def busy(self) -> str | None:
        """Who is still at work, if anyone."""
        try:
            return self._busy()
        except (ConnectionLost, Rejected):  # A test may have ended every session but its own.
            self.close()
            return self._busy()

    def _busy(self) -> str | None:
        for name in self._sandbox.hosts.keys() - self._servers.keys():
            self._connect(name)
        if isinstance(before := self._look(), str):
            return before
        backends = {each: woken for each, woken in before.items() if "/" not in each}
        if backends != self._idle or not self.sees_all:  # Unwoken, they are as idle as they were.
            for server in self._servers.values():
                if waits := server.connection.column(_WORKING, "client backend"):
                    return f"a query is {'waiting for a lock' if 'Lock' in waits else 'running'}"
        # These answer in turn, so whatever the app had asked of them is answered by then.
        self._sandbox.gate.flush()
        for redis in self._redis * 2:
            redis.call(("ping",))
        self._meanwhile()
        if not HAS_PROC:
            spent = time.process_time() - time.thread_time()
            real_sleep(_GLANCE)
            is_idle = time.process_time() - time.thread_time() - spent < _GLANCE / 100
            return None if is_idle else "a thread is running"
        if self._look() != before:
            return "a thread keeps waking"
        self._idle = backends
        return None

    def _connect(self, name: str) -> None:
        address = self._sandbox.hosts[name].admin
        connection, postmaster = Connection(address), ""
        own, *others = connection.column(_BYSTANDERS)
        if HAS_PROC and address.private:
            postmaster = _read(f"/proc/{own}/stat").rpartition(b")")[2].split()[1].decode()
        self._servers[name] = _Server(connection, postmaster, [own, *others])

    def _look(self) -> Look | str:
        if not HAS_PROC:
            return {}
        me = str(threading.get_native_id())
        watched = [f"self/task/{task}" for task in os.listdir("/proc/self/task") if task != me]  # noqa: PTH208
        for _, postmaster, bystanders in self._servers.values():
            if postmaster:
                backends = _read(f"/proc/{postmaster}/task/{postmaster}/children").decode().split()
                watched += [pid for pid in (postmaster, *backends) if pid not in bystanders]
        woken = {}
        for each in watched:
            if not _ASLEEP.search(status := _read(f"/proc/{each}/status")):
                return "a thread is running" if "/" in each else "Postgres is working"
            woken[each] = _SWITCHES.findall(status, len(status) - 100)
        return woken

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].connection.close()


def _read(path: str) -> bytes:
    """Nothing, for one that has just ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        file = os.open(path, os.O_RDONLY)
        try:
            return os.read(file, 65536)
        finally:
            os.close(file)
    return b""
