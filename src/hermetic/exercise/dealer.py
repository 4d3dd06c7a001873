"""Deal the operations and jobs out to workers, each as it comes free, and gather their records."""

import json
import shlex
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import count
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from hermetic import redact
from hermetic.api.declaration import fits
from hermetic.config import Config
from hermetic.errors import HermeticError, nearest
from hermetic.exercise import files
from hermetic.exercise.crew import Worker
from hermetic.exercise.results import PROOFS, WHOLE_APP, Finding, Pass, Record
from hermetic.parallel import machine, pace, slots, width

RUNS = 16
WAITING = "waiting for other runs on this machine"
SUBJECTS_EACH = 15
"""Fewer would not repay a worker's start."""
_SECONDS = 60
_TO_SET_UP = 120
_SLOW_TO_LOAD, _EARLY = 1.5, 4
_TICK = 0.1

Watcher = Callable[[int, int, list[str]], None]
"""Told how many tasks have ended, of how many, and what the workers are on."""


@dataclass(frozen=True)
class Wish:
    name: str | None = None
    workers: int | None = None
    """Exactly so many, whatever the machine's slots say."""
    most: int | None = None
    runs: int = RUNS
    surveyor: str | None = None
    proves: bool = True
    """These two are passed on to each record."""


def run(config: Config, wish: Wish, watcher: Watcher) -> Pass:
    for secret in redact.in_environment().values():
        redact.remember(secret)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="hermetic-exercise-"))
        return _Dealer(config, wish, Path(folder), stack).run(watcher)


def choose(pattern: str | None, names: list[str]) -> list[str]:
    if not names:
        raise HermeticError(
            "X_EXERCISE_NOTHING",
            "the app has no operation and no job",
            "see that `app` and `jobs` under [tool.hermetic] name the objects that have them",
        )
    if pattern is None or pattern in names:
        return names if pattern is None else [pattern]
    if chosen := [name for name in names if fits(name, pattern)]:
        return chosen
    fix = f"hermetic exercise {shlex.quote(nearest(pattern[:200], names))}"
    raise HermeticError("X_USAGE", f"no operation or job is named {pattern[:200]!r}", fix)


class _Dealer:
    def __init__(self, config: Config, wish: Wish, folder: Path, stack: ExitStack) -> None:
        self._config, self._wish, self._stack = config, wish, stack
        stack.callback(files.tidy, folder)
        self._folders = (folder / str(number) for number in count())
        again = ["--seed", str(config.seed)] * (config.seed != config.top.content.get("seed", 0))
        again += ["--runs", str(wish.runs)] * (wish.runs != RUNS)
        self._pass = Pass(config.seed, again, whole=wish.name is None, workers=0)
        self._crew: list[Worker] = []
        self._waiting: deque[Record] = deque()
        self._sweeps: deque[Record] = deque()
        self._records: dict[str, Record] = {}
        self._ended = self._examined = 0
        self._budget, self._size = machine.budget(), width.worker_size(config)
        self._most = wish.most or width.capacity(self._budget, self._size)
        self._pace = pace.factor()
        self._seconds = _SECONDS * self._pace if config.deadline is None else config.deadline

    def run(self, watcher: Watcher) -> Pass:
        def waiting() -> None:
            watcher(0, 0, [WAITING])

        self._stack.enter_context(closing(slots.wait(1, self._size, self._budget, waiting)))
        started = time.monotonic()
        self._stack.callback(self._kill)
        self._start()
        self._pass.workers = 1
        while not self._records or self._waiting or self._sweeps or self._dealt:
            speaking = wait([each.channel for each in self._crew], _TICK)
            for worker in list(self._crew):
                if worker not in self._crew:
                    continue
                if worker.channel in speaking:
                    self._hear(worker, *worker.receive())
                elif (limit := self._limit(worker)) and worker.elapsed > limit:
                    self._lose(worker, limit)
            self._widen()
            self._deal()
            doing = [f"{w.record.name if w.record else 'the app'} ({w.phase})" for w in self._busy]
            watcher(self._ended, 2 * len(self._records), doing)
        idle = [worker for worker in self._crew if worker.idle]
        for worker in idle:
            worker.send(None)
        for worker in idle:
            worker.close()
            self._crew.remove(worker)
        self._pass.records = list(self._records.values())
        self._pass.ms = round((time.monotonic() - started) * 1000)
        return self._pass

    @property
    def _busy(self) -> list[Worker]:
        return [worker for worker in self._crew if not worker.idle]

    @property
    def _dealt(self) -> bool:
        return any(worker.record for worker in self._crew)

    def _kill(self) -> None:
        for worker in self._crew:
            worker.kill()

    def _start(self) -> None:
        self._crew.append(
            Worker(self._config, self._wish.name, self._wish.runs, next(self._folders))
        )

    def _widen(self) -> None:
        """An app that is slow to load is a large one, and the others need not wait to hear it."""
        wish, first = self._wish, self._crew[0] if self._crew else None
        if self._records:
            wanted = self._useful()
        elif wish.name is None and first and first.phase == "load":
            is_slow = first.elapsed > _SLOW_TO_LOAD * self._pace
            wanted = wish.workers or min(self._most, _EARLY) * is_slow
        else:
            return
        if (more := wanted - self._pass.workers) > 0:
            lease = slots.take(more, self._size, self._budget)
            if lease:
                self._stack.callback(lease.close)
            for _ in range(more if wish.workers else lease.count if lease else 0):
                self._start()
                self._pass.workers += 1

    def _useful(self) -> int:
        if self._wish.workers:
            return min(self._wish.workers, len(self._records))
        return min(self._most, -(-len(self._waiting) // SUBJECTS_EACH))

    def _deal(self) -> None:
        """The sweeps come last, so that a worker changes worlds only once."""
        for worker in self._crew:
            if worker.idle and (queue := self._waiting or self._sweeps):
                worker.record = queue.popleft()
                worker.begin("seed")
                worker.send(worker.record)

    def _hear(self, worker: Worker, word: str, content: Any) -> None:
        if word == "failed":
            worker.close()
            self._crew.remove(worker)
            raise content
        if word == "died":
            self._lose(worker, None)
        elif word == "loading":
            worker.pid = content
            worker.begin("load")
        elif word == "app":
            self._note(content)
        elif word == "ready":
            self._meet(worker, content)
            worker.idle = True
        elif word == "phase":
            worker.begin(content[0])
            worker.record = content[1]
        else:
            self._end(content)
            worker.record, worker.idle = None, True
            if word == "broken":
                self._replace(worker)

    def _note(self, said: Record) -> None:
        """Every worker finds the same."""
        app = self._pass.app
        for finding in said.findings:
            app.add(finding)
        for phase, seconds in said.phases.items():
            app.phases[phase] = app.phases.get(phase, 0) + seconds

    def _meet(self, worker: Worker, names: list[str]) -> None:
        if not self._records:
            self._pass.names = names
            asked = partial(Record, proves=self._wish.proves, surveyor=self._wish.surveyor)
            self._records = {name: asked(name) for name in choose(self._wish.name, names)}
            # A crash proof is the longest task, and should not be the last to start.
            self._waiting += sorted(self._records.values(), key=lambda r: r.name[:4] != "job:")
            self._waiting += [asked(WHOLE_APP)] if self._wish.surveyor else []
            for spare in [each for each in self._crew if each is not worker][self._useful() - 1 :]:
                spare.kill()
                self._crew.remove(spare)
            self._pass.workers = len(self._crew)
        elif odd := set(names) ^ set(self._pass.names):
            raise HermeticError(
                "X_EXERCISE_INCOMPLETE",
                f"the app does not have {min(odd)} each time that it is loaded",
                "give routes and jobs names that never vary",
            )

    def _end(self, record: Record) -> None:
        """Each subject counts as two tasks, the second of which is its sweep."""
        if record.name == WHOLE_APP:
            self._pass.app.facts |= record.facts
            return
        was_sweep = self._records[record.name].sweep is not None
        self._records[record.name] = record
        if record.sweep:
            self._sweeps.append(record)
        self._ended += 1 if was_sweep or record.sweep else 2
        self._examined += not was_sweep
        if not was_sweep and self._examined == len(self._records) and self._pass.whole:
            self._ask_about_signing_in()

    def _ask_about_signing_in(self) -> None:
        """Only all the outcomes together can show that `sign_in` does nothing."""
        outcomes = {name: each.outcome for name, each in self._records.items() if each.complete}
        if "refused" in outcomes.values() and self._wish.proves:
            self._sweeps.append(Record(WHOLE_APP, details=outcomes))

    def _limit(self, worker: Worker) -> float:
        """0 is none, as for migrations."""
        if worker.idle or worker.phase == "start" or not self._seconds:
            return 0
        setting_up = worker.phase in ("load", "seed")
        return max(_TO_SET_UP, 2 * self._seconds) if setting_up else self._seconds

    def _lose(self, worker: Worker, after: float | None) -> None:
        record, phase = worker.record, worker.phase
        if worker.idle:
            error = worker.death("a pause between calls", "mend the thread or timer that ends it")
            self._pass.app.add(Finding.of(WHOLE_APP, "load", error, self._config.root))
            self._replace(worker)
            return
        if record is None or phase == "seed":
            doing, fix = (
                f"the {phase} phase",
                "mend what stopped it, and run hermetic exercise again",
            )
            raise worker.hang(doing, after, fix) if after else worker.death(doing, fix)
        doing = f"the {phase} phase of {record.name}"
        off = f'leave it out in `overrides`: {json.dumps(record.name)}: hermetic.Off("why")'
        if after:
            longer = f"write deadline = {after * 2:.0f} under [tool.hermetic]"
            error = worker.hang(doing, after, f"mend what hangs, or {longer}, or {off}")
        else:
            error = worker.death(doing, f"mend what ends the process, or {off}")
        record.add(Finding.of(record.name, phase, error, self._config.root))
        record.phases[phase] = worker.elapsed
        record.complete, record.sweep = False, None
        if phase == "reach":
            record.outcome = "defect"
        elif phase in PROOFS:
            record.verdicts[phase] = "unproven"
        self._end(record)
        self._replace(worker)

    def _replace(self, worker: Worker) -> None:
        worker.kill()
        self._crew.remove(worker)
        if self._waiting or self._sweeps:
            self._start()
