"""Runs on one machine share its budget by locking files. The kernel frees a dead holder's."""

import fcntl
import math
import os
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import psutil

from hermetic import cache
from hermetic.parallel.machine import Budget

VARIABLE = "HERMETIC_SLOTS"
"""0 turns sharing off, as it is for whatever the holder of a lease starts."""
_PARTS = 64  # Of the memory.
_TICK = 0.1


class Lease:
    def __init__(self, count: int, files: list[int]) -> None:
        self.count, self._files = count, files

    def close(self) -> None:
        while self._files:
            _release(self._files.pop())


def take(wanted: int, size: int, budget: Budget) -> Lease | None:
    """Up to `wanted` slots, each a core and `size` bytes. None if not even one is free."""
    setting = os.environ.get(VARIABLE, "").strip()
    # A run inside a test is part of that test's run.
    if setting == "0" or (not setting and "PYTEST_CURRENT_TEST" in os.environ):
        return Lease(wanted, [])
    folder = cache.home() / "slots"
    each = min(_PARTS, max(1, math.floor(size * _PARTS / budget.memory)))
    with cache.exclusively(folder), cache.coded_errors(folder):
        cores = list(islice(_free(folder, "core", budget.cores), wanted))
        parts = list(islice(_free(folder, "memory", _PARTS), len(cores) * each))
        count = min(len(cores), len(parts) // each)
        for spare in cores[count:] + parts[count * each :]:
            _release(spare)
        if not count:
            return Lease(1, []) if _is_held_above(folder) else None
        holder = os.open(folder / f"holder-{os.getpid()}", os.O_RDONLY | os.O_CREAT, 0o600)
        fcntl.flock(holder, fcntl.LOCK_SH)
        _holders(folder)
    return Lease(count, [holder, *cores[:count], *parts[: count * each]])


def wait(wanted: int, size: int, budget: Budget, waiting: Callable[[], None]) -> Lease:
    """Like `take`, but calls `waiting` and then waits for the first slot to come free."""
    if not (lease := take(wanted, size, budget)):
        waiting()
    while not lease:
        time.sleep(_TICK)
        lease = take(wanted, size, budget)
    return lease


def _is_held_above(folder: Path) -> bool:
    """A holder that started us, through something that dropped VARIABLE, is waiting for us."""
    return not _holders(folder).isdisjoint(str(each.pid) for each in psutil.Process().parents())


def _holders(folder: Path) -> set[str]:
    """Their process ids. The files of former holders are removed."""
    holders = set()
    for path in folder.glob("holder-*"):
        if (file := cache.lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is None:
            holders.add(path.name.removeprefix("holder-"))
        else:
            path.unlink()
            _release(file)
    return holders


def _free(folder: Path, kind: str, count: int) -> Iterator[int]:
    for number in range(count):
        (path := folder / f"{kind}-{number}").touch()
        if (file := cache.lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
            yield file


def _release(file: int) -> None:
    fcntl.flock(file, fcntl.LOCK_UN)  # A forked process may still have it open.
    os.close(file)
