"""The app's own way of giving a dead worker's job back, for a library that has none."""

from collections.abc import Callable
from typing import TypeVar

_Sweep = TypeVar("_Sweep", bound=Callable[[], object])
declared: list[Callable[[], object]] = []


def job_recovery(sweep: _Sweep) -> _Sweep:
    """Declare what production runs from time to time to make stale running jobs ready again."""
    declared[:] = [sweep]
    return sweep
