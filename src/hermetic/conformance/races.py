"""Make calls overlap by design, so that one which reads and then writes loses every time.

The first caller to come back from a step waits until a second has come back from the same step.
Where a lock keeps the others out, none does, and it goes on alone after a moment.
"""

import asyncio
import sys
import threading
import time
import types
from collections import Counter
from collections.abc import Awaitable, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from hermetic import callsite, sandbox
from hermetic.config import PRIMARY
from hermetic.database import observer
from hermetic.factories import source
from hermetic.factories.store import OwnStore
from hermetic.jobs import workers
from hermetic.postgres.connection import Rejected

HOLDS = {"writes": "lock table {} in exclusive mode", "updates": "select from {} for no key update"}
"""What Postgres can keep waiting, while it lets plain reads through."""
_PATIENCE, _MOST_WAITS, _POLL = 0.15, 20, 0.002
_WAITING = "select count(distinct pid) from pg_locks where not granted"


class _Meetings:
    def __init__(self) -> None:
        self._arrivals: Counter[object] = Counter()
        self._lock, self._alone = threading.Lock(), 0

    def wait(self, step: object) -> Iterator[None]:
        """Yields for as long as the caller is to wait."""
        with self._lock:
            self._arrivals[step] += 1
        seen, since = 0, 0.0
        while self._arrivals[step] == 1 and self._alone < _MOST_WAITS:
            with self._lock:
                moves = self._arrivals.total()
            if moves != seen:
                seen, since = moves, time.perf_counter()
            if time.perf_counter() - since > _PATIENCE:
                self._alone += 1
                return
            yield


def in_threads(call: Callable[[], Any], count: int) -> list[Any]:
    """A step is a call that the project's code makes, or a read from a socket."""
    meetings, start = _Meetings(), threading.Barrier(count)

    def step(frame: types.FrameType, event: str, called: Any) -> None:
        caller = frame if event == "c_return" else frame.f_back if event == "return" else None
        is_read = event == "c_return" and getattr(called, "__name__", "").startswith("recv")
        if caller and (is_read or not callsite.is_library(caller.f_code.co_filename)):
            path = []
            while caller:
                path.append((caller.f_code, caller.f_lasti))
                caller = caller.f_back
            for _ in meetings.wait(tuple(path)):
                time.sleep(_POLL)

    def take(_: int) -> Any:
        start.wait()
        sys.setprofile(step)
        try:
            return call()
        finally:
            sys.setprofile(None)
            for tidy in workers.before_exit:
                tidy()

    with ThreadPoolExecutor(count, "taker") as threads:
        return list(threads.map(take, range(count)))


async def in_tasks(call: Callable[[], Awaitable[Any]], count: int) -> list[Any]:
    """A step is an await that suspends."""
    meetings = _Meetings()

    async def called() -> Any:
        return await call()

    @types.coroutine
    def stepped() -> Generator[Any, None, Any]:
        running = called()
        error: BaseException | None = None
        while True:
            try:
                awaited = running.throw(error) if error else running.send(None)
            except StopIteration as end:
                return end.value
            try:
                error = yield awaited
                for _ in meetings.wait(tuple(_awaiting(running))):
                    yield from asyncio.sleep(_POLL).__await__()
            except BaseException as thrown:
                error = thrown

    async def take() -> Any:
        return await stepped()

    results = await asyncio.gather(*(take() for _ in range(count)), return_exceptions=True)
    for error in (each for each in results if isinstance(each, BaseException)):
        raise error
    return results


def _awaiting(running: Any) -> Iterator[tuple[types.CodeType, int]]:
    while frame := getattr(running, "cr_frame", None):
        yield frame.f_code, frame.f_lasti
        running = running.cr_await


@contextmanager
def holding(what: str) -> Iterator[None]:
    """Postgres keeps those statements waiting until two are, which needs no help from a client."""
    if PRIMARY not in sandbox.active().databases:
        yield
        return
    found, ended = source.of(PRIMARY), threading.Event()
    found.reread()
    holder = OwnStore(found.own.address)

    def release() -> None:
        until = time.perf_counter() + 10 * _PATIENCE
        with observer.own():
            while not ended.wait(_POLL) and time.perf_counter() < until:
                waiting = holder.run(_WAITING)[1][0][0]
                if waiting:
                    until = min(until, time.perf_counter() + 3 * _PATIENCE * (waiting == 1))
        holder.close()

    locks = "; ".join(HOLDS[what].format(table.sql) for table in found.catalog.tables.values())
    with observer.own():
        try:
            holder.run(f"begin; set local lock_timeout = '1s'; {locks}")
        except Rejected:  # The store has left a transaction open.
            holder.run("rollback")
    releasing = threading.Thread(target=release)
    releasing.start()
    try:
        yield
    finally:
        ended.set()
        releasing.join()
