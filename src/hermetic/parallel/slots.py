"""Runs on one machine share its budget by locking files. The kernel frees a dead holder's."""

import fcntl
import math
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from hermetic import cache
from hermetic.parallel.machine import Budget

VARIABLE = "HERMETIC_SLOTS"
"""0 turns sharing off, as it is for whatever the holder of a lease starts."""
_PARTS = 64  # Of the memory.


class Lease:
    def __init__(self, count: int, files: list[int]) -> None:
        self.count, self._files = count, files

    def close(self) -> None:
        while self._files:
            _release(self._files.pop())


def take(wanted: int, size: int, budget: Budget) -> Lease | None:
    """Up to `wanted` slots, each a core and `size` bytes. None if not even one is free."""
    if os.environ.get(VARIABLE, "").strip() == "0":
        return Lease(wanted, [])
    folder = cache.home() / "slots"
    each = min(_PARTS, max(1, math.floor(size * _PARTS / budget.memory)))
    with cache.exclusively(folder), cache.coded_errors(folder):
        cores = list(islice(_free(folder, "core", budget.cores), wanted))
        parts = list(islice(_free(folder, "memory", _PARTS), len(cores) * each))
        count = min(len(cores), len(parts) // each)
        for spare in cores[count:] + parts[count * each :]:
            _release(spare)
    return Lease(count, cores[:count] + parts[: count * each]) if count else None


def _free(folder: Path, kind: str, count: int) -> Iterator[int]:
    for number in range(count):
        (path := folder / f"{kind}-{number}").touch()
        if (file := cache.lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
            yield file


def _release(file: int) -> None:
    fcntl.flock(file, fcntl.LOCK_UN)  # A forked process may still have it open.
    os.close(file)
