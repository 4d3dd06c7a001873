"""Hand tests to xdist's workers, and replace workers that have died, grown or had their file.

A worker starts a test only once it knows the next, or that there is none. So it is given more, or
told to stop, when it has one test left.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import pytest

from hermetic.errors import HermeticError
from hermetic.parallel.backlog import Backlog, Entry
from hermetic.parallel.timings import Timings
from hermetic.plugin.choosing import CHOICE, Choice

Node = Any
"""xdist's WorkerController."""

_UNTIMED = 0.01  # Seconds for a test, until one has been timed.
_LONG = 1.0
# A share that a new worker nearly fills would otherwise cost a new worker for each file.
_LEAST_GROWTH = 1.25


@dataclass
class _Worker:
    collected: bool = False
    positions: Mapping[int, int] | None = None
    """Where each test is in its own collection, if that differs from the first."""
    pending: deque[int] = field(default_factory=deque)
    reserved: list[int] = field(default_factory=list)
    """The file that it was started for."""
    useful: bool = False
    """Only such a worker is replaced, so replacing comes to an end."""


class Scheduler:
    """xdist's `Scheduling` protocol."""

    def __init__(
        self, config: pytest.Config, timings: Timings, news: Mapping[Node, Mapping[str, Any]]
    ) -> None:
        self.config = config  # pytest-rerunfailures reads it, as it does of xdist's own.
        self._timings, self._news = timings, news
        self._isolate: bool = config.option.hermetic_isolate
        self._workers = {node: _Worker() for node in news}
        self._ids: Sequence[str] = ()
        self._backlog = Backlog(())
        self._planned = False
        self._reserving: list[int] = []
        self._useful: set[Node] = set()
        self.unfinished = 0
        self.errors: list[HermeticError] = []
        # xdist has no hook for starting a worker, nor for declining to replace a dead one.
        self._run: Any = config.pluginmanager.getplugin("dsession")
        self._clone, self._run._clone_node = self._run._clone_node, self._replace

    @property
    def nodes(self) -> list[Node]:
        return list(self._workers)

    @property
    def collection_is_completed(self) -> bool:
        return self._planned or all(worker.collected for worker in self._workers.values())

    @property
    def has_pending(self) -> bool:
        return self.unfinished > 0

    @property
    def tests_finished(self) -> bool:
        """Whether there is nothing more to give out."""
        waiting = self._backlog or any(worker.reserved for worker in self._workers.values())
        return not self._workers or (self._planned and not waiting)

    def pytest_configure_node(self, node: Node) -> None:
        reserved, self._reserving = self._reserving, []
        self._workers[node] = _Worker(reserved=reserved, useful=bool(reserved))
        if reserved:
            node.workerinput["hermetic_only"] = self._backlog.entries[reserved[0]].file

    def add_node(self, node: Node) -> None:
        """It has been known since it was configured."""

    def add_node_collection(self, node: Node, collection: Sequence[str], *_: object) -> None:
        worker = self._workers[node]
        worker.collected = True
        self._ids = self._ids or collection
        self._run._session.testscollected = len(self._ids)
        if collection == self._ids:
            return
        places = {name: place for place, name in enumerate(collection)}
        needed = worker.reserved or range(len(self._ids))
        names = {self._ids[test] for test in needed}
        if odd := names - places.keys() if worker.reserved else names ^ places.keys():
            cause = f"only some workers collected {min(odd)}"
            fix = "give parameters ids that are the same in every process and on every machine"
            self.errors.append(HermeticError("X_WORKERS_DISAGREE", cause, fix))
            worker.reserved = []
            node.shutdown()
        else:
            worker.positions = {test: places[self._ids[test]] for test in needed}

    def schedule(self) -> None:
        if not self._planned:
            self._plan()
        for _ in range(2):  # One piece each, before any gets a second.
            for node in self._workers:
                self._feed(node)

    def _plan(self) -> None:
        self._planned, self.unfinished = True, len(self._ids)
        choice = self.config.stash.get(CHOICE, None)
        if choice is None:
            return
        options = vars(self.config.option)
        ordered = options["hermetic_shuffle"] is not None or any(
            options.get(name) for name in ("hermetic_replay", "failedfirst", "newfirst")
        )
        self._backlog = Backlog(_estimate(choice, self._timings), in_order=ordered)

    def _feed(self, node: Node) -> None:
        worker = self._workers[node]
        if not worker.collected or node.shutting_down or len(worker.pending) > 1:
            return
        if self._isolate:
            # The first workers have imported every file, so they only collect.
            self._send(node, worker.reserved)
            worker.reserved, worker.useful = [], True
            node.shutdown()
        elif not self._backlog or self._has_outgrown(node) or self._would_delay(node):
            node.shutdown()
        else:
            self._send(node, self._backlog.take(len(self._workers)))

    def _send(self, node: Node, tests: list[int]) -> None:
        worker = self._workers[node]
        worker.pending += tests
        places = [worker.positions[test] for test in tests] if worker.positions else tests
        with suppress(OSError):  # It has died, and word of that is on its way.
            node.send_runtest_some(places)

    def _has_outgrown(self, node: Node) -> bool:
        share, news = self.config.option.hermetic_memory, self._news[node]
        if not (share and self._workers[node].useful) or node.gateway.spec.socket:
            return False
        return bool(news["size"] > max(share, news["fresh"] * _LEAST_GROWTH))

    def _would_delay(self, node: Node) -> bool:
        """Whether the others can do all the rest while this one runs the test that it holds."""
        pending = self._workers[node].pending
        if not pending or (held := self._backlog.entries[pending[0]].seconds) < _LONG:
            return False
        others = sum(other is not node and not other.shutting_down for other in self._workers)
        return held * others >= self._backlog.seconds

    def mark_test_complete(self, node: Node, item_index: int, duration: float = 0) -> None:
        worker = self._workers[node]
        worker.pending.popleft()
        worker.useful = True
        self.unfinished -= 1
        self._feed(node)

    def mark_test_pending(self, item: str) -> None:
        """For plugins that run a crashed test again."""
        self._backlog.add([self._ids.index(item)])
        self.unfinished += 1

    def remove_node(self, node: Node) -> str | None:
        """Returns the test that it died in."""
        worker = self._workers.pop(node)
        if worker.useful or worker.pending:
            self._useful.add(node)
        crashed = None
        if worker.pending:
            crashed = self._ids[worker.pending.popleft()]
            self.unfinished -= 1
            self._backlog.add(worker.pending)
        elif hasattr(node, "workeroutput"):  # It ended well, so xdist will not ask for another.
            self._replace(node, ended_well=True)
        if self.collection_is_completed:
            self.schedule()
        return crashed

    def _replace(self, node: Node, *, ended_well: bool = False) -> None:
        """A socket's worker is the server itself, which cannot be started from here."""
        stopping = self._run.shuttingdown or self._run.shouldstop
        if stopping or node not in self._useful or node.gateway.spec.socket or not self._backlog:
            return
        if ended_well:
            node.ensure_teardown()  # Or its process would stay until the run ends.
        if self._isolate:
            self._reserving = self._backlog.take()
        self._clone(node)


def _estimate(choice: Choice, timings: Timings) -> list[Entry]:
    recorded = {kind: timings.files(kind) for kind in timings.kinds}
    each = {
        (kind, file): recorded[kind][file] / count
        for (kind, file), count in choice.sizes.items()
        if file in recorded.get(kind, ())
    }
    usual = fmean(each.values()) if each else _UNTIMED
    return [
        Entry(test.file, test.group, each.get((test.kind, test.file), usual) + _UNTIMED / 10)
        for test in choice.tests
    ]
