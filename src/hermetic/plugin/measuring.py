"""Time each file and weigh a worker, for later runs to plan by."""

from collections import Counter, defaultdict
from contextlib import suppress
from time import perf_counter
from typing import Any

import pytest

from hermetic.config import Config
from hermetic.parallel import timings
from hermetic.plugin import STARTED
from hermetic.plugin.choosing import CHOICE

WEIGH_EVERY = 1.0  # Seconds. A shorter run is not worth importing psutil for.

STARTUP = pytest.StashKey[float]()
SIZE = pytest.StashKey[int]()


def weigh() -> int:
    """Bytes held by this process and its descendants, with shared pages counted once on Linux."""
    import psutil

    total = 0
    with suppress(psutil.Error, OSError):  # A fixture may have faked the file system.
        for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                try:
                    memory: Any = process.memory_full_info()
                except psutil.AccessDenied:
                    memory = process.memory_info()
                total += getattr(memory, "pss", memory.rss)
    return total


class Recording:
    """In the one process that hears of every test."""

    def __init__(self, project: Config) -> None:
        self._root = project.root
        self._took: defaultdict[str, float] = defaultdict(float)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        session.config.stash[STARTUP] = perf_counter() - STARTED

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._took[report.nodeid] += report.duration

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config, stash = session.config, session.config.stash
        if not self._took or CHOICE not in stash or config.getoption("setuponly", False):
            return
        choice = stash[CHOICE]
        in_part = any("::" in argument for argument in config.args) or config.getoption("lf", False)
        if in_part or choice.tally["deselected"]:
            return
        took: defaultdict[tuple[str, str], float] = defaultdict(float)
        ran: Counter[tuple[str, str]] = Counter()
        for test in choice.tests:
            if test.nodeid in self._took:
                took[test.kind, test.file] += self._took[test.nodeid]
                ran[test.kind, test.file] += 1
        kinds: dict[str, dict[str, float]] = {}
        for (kind, file), count in ran.items():
            whole = choice.sizes.get((kind, file), count)
            kinds.setdefault(kind, {})[file] = took[kind, file] * whole / count
        if SIZE not in stash and sum(took.values()) > WEIGH_EVERY:
            stash[SIZE] = weigh()
        timings.record(
            timings.Timings(self._root, kinds, stash.get(STARTUP, None), stash.get(SIZE, None))
        )
