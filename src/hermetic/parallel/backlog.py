"""The tests that no worker has been given yet, handed out slowest file first."""

import heapq
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Entry(NamedTuple):
    file: str
    group: str
    seconds: float


class Backlog:
    """Tests are positions in `entries`. With `in_order`, files go in the order of those."""

    def __init__(self, entries: Sequence[Entry], *, in_order: bool = False) -> None:
        self.entries, self._in_order = entries, in_order
        self.seconds = 0.0
        self._files: list[tuple[float, int, float, deque[list[int]]]] = []
        self.add(range(len(entries)))

    def __bool__(self) -> bool:
        return bool(self._files)

    def add(self, tests: Iterable[int]) -> None:
        files: dict[str, dict[str, list[int]]] = {}
        for test in tests:
            file, group, _ = self.entries[test]
            files.setdefault(file, {}).setdefault(group, []).append(test)
        for groups in files.values():
            seconds = sum(map(self._cost, groups.values()))
            self.seconds += seconds
            self._push(deque(groups.values()), seconds)

    def take(self, workers: int = 1) -> list[int]:
        """The next file. For several workers, no more of it than half of a fair share."""
        _, _, left, groups = heapq.heappop(self._files)
        most = self.seconds / (2 * workers) if workers > 1 else float("inf")
        taken = groups.popleft()
        seconds = self._cost(taken)
        while groups and seconds + (more := self._cost(groups[0])) <= most:
            taken += groups.popleft()
            seconds += more
        self.seconds -= seconds
        if groups:
            self._push(groups, left - seconds)
        return taken

    def _cost(self, tests: list[int]) -> float:
        return sum(self.entries[test].seconds for test in tests)

    def _push(self, groups: deque[list[int]], seconds: float) -> None:
        rank = 0 if self._in_order else -seconds
        heapq.heappush(self._files, (rank, groups[0][0], seconds, groups))
