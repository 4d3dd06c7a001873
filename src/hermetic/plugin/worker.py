"""What a worker tells its controller, over a channel beside xdist's own."""

import os
import resource
from functools import partial
from os import dup2  # Bound now, out of reach of a test's mocks.
from time import perf_counter
from typing import Any

import pytest

from hermetic.config import Config
from hermetic.plugin import STARTED
from hermetic.plugin.choosing import CHOICE
from hermetic.plugin.measuring import WEIGH_EVERY, weigh
from hermetic.system import real

_GROWTH = 1.05


class Worker:
    def __init__(self, config: pytest.Config, project: Config, given: dict[str, Any]) -> None:
        self._channel = given.pop("hermetic_channel")
        self._weighed, self._peak = 0.0, 0
        if file := given.get("hermetic_only"):
            config.args = [os.path.normpath(project.root / file)]
        if pipe := getattr(self._channel.gateway._io, "outfile", None):
            os.register_at_fork(after_in_child=partial(_let_go, pipe.fileno()))

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            self._channel.send({"collecting": collector.nodeid})

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Ahead of xdist's own message, on which the controller starts to schedule."""
        tests, tally, sizes = session.config.stash[CHOICE]
        choice = ([tuple(test) for test in tests], tally, sizes)
        size, startup = weigh(), perf_counter() - STARTED
        self._channel.send(
            {"choice": choice, "startup": startup, "fresh": size, "size": size, "collecting": ""}
        )

    def pytest_runtest_logfinish(self) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if peak > self._peak * _GROWTH or perf_counter() > self._weighed + WEIGH_EVERY:
            self._channel.send({"size": weigh()})
            self._weighed, self._peak = perf_counter(), peak


def _let_go(pipe: int) -> None:
    """The controller learns of a death when this pipe closes, so no forked child may hold it."""
    nothing = real.open(os.devnull, os.O_WRONLY)
    dup2(nothing, pipe, inheritable=False)
    real.close(nothing)
