"""The ordinals that values are made from. Like sequences, they are put back with the rows."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from hermetic.determinism.watchers import MISSING, Cache, State

current: dict[Hashable, int] = {}


def advance(counters: dict[Any, int], key: Hashable, by: int = 1) -> int:
    counters[key] = counters.get(key, 0) + by
    return counters[key]


@contextmanager
def restarted() -> Iterator[None]:
    before = current.copy()
    current.clear()
    try:
        yield
    finally:
        current.clear()
        current.update(before)


class Counters(Cache):
    def read(self) -> State:
        return current.copy()

    def put(self, key: Any, value: Any) -> None:
        current[key] = 0 if value is MISSING else value
