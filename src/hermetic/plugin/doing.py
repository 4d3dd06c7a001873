"""Keep what this process is collecting or running in a file, for whoever finds it stuck."""

import os
from collections.abc import Generator
from os import ftruncate, pwrite  # Bound now, out of reach of a test's mocks.

import pytest

VARIABLE = "HERMETIC_DOING"


class Doing:
    """The file is named by the process id. Only its first line counts."""

    def __init__(self, folder: str) -> None:
        self._file = os.open(f"{folder}/{os.getpid()}", os.O_WRONLY | os.O_CREAT, 0o600)

    def _during(self, nodeid: str) -> Generator[None, object, object]:
        pwrite(self._file, f"{nodeid}\n".encode(errors="replace"), 0)
        try:
            return (yield)
        finally:
            ftruncate(self._file, 0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, object, object]:
        return (yield from self._during(collector.nodeid))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        return (yield from self._during(item.nodeid))
