"""Run the steps, side by side as far as the machine's budget allows."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain
from multiprocessing.connection import wait
from pathlib import Path

from hermetic.config import Config
from hermetic.parallel import slots, width
from hermetic.parallel.machine import Budget
from hermetic.parallel.shards import Shard
from hermetic.verify.order import Step
from hermetic.verify.progress import Progress
from hermetic.verify.records import Record
from hermetic.verify.running import Running
from hermetic.verify.settings import Settings
from hermetic.verify.step import Context

_TICK = 0.1


class Gate:
    def __init__(
        self, config: Config, settings: Settings, budget: Budget, pace: float, shard: Shard | None
    ) -> None:
        self._config, self._settings, self._shard = config, settings, shard
        self._budget, self._pace = budget, pace
        self._size = width.worker_size(config)
        self._capacity = width.capacity(budget, self._size)
        self._wanted: dict[str, int] = {}
        self._expected = cache(partial(width.is_marked, config))
        self._running: list[Running] = []
        self._ended: dict[str, Record] = {}

    def run(self, steps: Sequence[Step], progress: Progress) -> list[Record]:
        waiting = list(steps)
        with tempfile.TemporaryDirectory(prefix="hermetic-verify-") as folder:
            try:
                while waiting or self._running:
                    self._start_some(waiting, Path(folder))
                    progress.update(self._running)
                    wait([running.sentinel for running in self._running], _TICK)
                    for running in list(self._running):
                        if record := running.poll():
                            self._running.remove(running)
                            progress.ended(self._end(running.step, record))
            finally:
                for running in self._running:
                    running.close()
        return [self._ended[step.name] for step in steps]

    def _end(self, step: Step, record: Record) -> Record:
        if not (step.sharded and self._shard):  # Another shard may have its tests.
            record.pinned_by(self._settings.pinned)
        self._ended[step.name] = record
        return record

    def _start_some(self, waiting: list[Step], folder: Path) -> None:
        unfinished = {step.name for step in (*waiting, *(each.step for each in self._running))}
        ready = [step for step in waiting if unfinished.isdisjoint(step.after)]
        # A suite is the longest step, so one that can share the machine starts first.
        ready.sort(key=lambda step: not (step.wide and self._wants(step) < self._capacity))
        for step in chain(ready, self._early(waiting, ready)):
            # A long suite waits for our other steps, since its width is fixed once it starts.
            free = self._capacity - sum(each.context.workers for each in self._running)
            if self._wants(step) > free:
                continue
            if not (lease := slots.take(self._wants(step), self._size, self._budget)):
                return
            earlier = {name: record.facts for name, record in self._ended.items()}
            context = Context(
                step.name, self._config, folder / step.name, lease.count, self._shard, earlier
            )
            seconds = self._settings.deadlines.get(step.name) or round(step.seconds * self._pace)
            self._running.append(Running(step, context, lease, seconds))
            waiting.remove(step)

    def _early(self, waiting: list[Step], ready: list[Step]) -> Iterator[Step]:
        """A slot that nothing else needs goes to the dearest suite that seems to have tests."""
        if not any(step in waiting for step in ready):
            yield from [s for s in reversed(waiting) if s.sharded and self._expected(s.name)]

    def _wants(self, step: Step) -> int:
        if step.name not in self._wanted:
            wanted = step.module.wants(step.name, self._config, self._shard) if step.wide else 1
            self._wanted[step.name] = max(1, min(wanted, self._capacity))
        return self._wanted[step.name]
