"""The `jobs` fixture's object."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from copy import copy
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from hermetic import instants
from hermetic.database import observer
from hermetic.errors import HermeticError, nearest
from hermetic.jobs import workers as working
from hermetic.jobs.adapter import Job
from hermetic.jobs.proof import Prover, Terms
from hermetic.jobs.queues import Queues
from hermetic.jobs.runner import Identity, Runner
from hermetic.jobs.simulation import FAULTS, Simulation, Simulator
from hermetic.jobs.trace import Trace
from hermetic.jobs.verdicts import CrashProof

_T = TypeVar("_T")
_MOST_WORKERS, _MOST_SEEDS = 32, 100_000


class Jobs:
    """A task is given as the library's own object, or by its name. No call needs awaiting."""

    def __init__(self, queues: Queues, replay: Callable[[int], str]) -> None:
        self._queues, self._runner, self._replay = queues, Runner(queues), replay
        self._identity, self._terms = Identity(), Terms()
        self._proofs: list[CrashProof] = []
        queues.drain = partial(
            _off_the_loop, partial(self._runner.drain, catch_up=False, schedules=False)
        )

    def using(
        self,
        *,
        actor: Any = None,
        tenant: Any = None,
        may_repeat: Mapping[str, str] | None = None,
        may_lose: Mapping[str, str] | None = None,
        failing: str | None = None,
        undone_by: Mapping[str, str] | None = None,
    ) -> "Jobs":
        """The same queues, with whom new jobs run as, and with terms for `crash_proof`."""
        __tracebackhide__ = True
        for excuses in (may_repeat or {}, may_lose or {}):
            reasons = excuses.values() if isinstance(excuses, Mapping) else [None]
            if not all(isinstance(why, str) and why.strip() for why in reasons):
                fix = 'write may_repeat={"mail": "why a second one does no harm"}'
                raise HermeticError("X_INVARIANT", "each excused effect needs a reason", fix)
        other = copy(self)
        other._identity = Identity(actor, tenant)
        other._terms = Terms(may_repeat or {}, may_lose or {}, failing, undone_by or {})
        return other

    @property
    def trace(self) -> Trace:
        """Every execution of this test."""
        return Trace(list(self._runner.executions))

    def enqueue(self, task: Any, /, *args: Any, **kwargs: Any) -> Job:
        __tracebackhide__ = True
        return _off_the_loop(lambda: self._runner.enqueue(task, args, kwargs, self._identity))[1]

    def run(self, task: Any, /, *args: Any, **kwargs: Any) -> Trace:
        """Enqueue it, and run all that is due now. A job's error is in the trace, and not raised."""
        __tracebackhide__ = True
        job = self.enqueue(task, *args, **kwargs)
        return Trace(
            _off_the_loop(lambda: self._runner.drain(catch_up=False, schedules=False)), job
        )

    def drain(self, *, schedules: bool = True) -> Trace:
        """Run all that has fallen due, each delayed or periodic job at its own instant."""
        __tracebackhide__ = True
        return Trace(_off_the_loop(lambda: self._runner.drain(catch_up=True, schedules=schedules)))

    def tick(self, duration: str | timedelta | None = None, *, schedules: bool = True) -> Trace:
        """Run one due job. With a duration, let that much time pass with the workers running."""
        __tracebackhide__ = True
        runner = self._runner
        if duration is None:
            return Trace(
                _off_the_loop(lambda: [runner.execute(d)] if (d := runner.claim()) else [])
            )
        by = timedelta(microseconds=instants.duration(duration))
        return Trace(_off_the_loop(lambda: runner.advance(by, schedules=schedules)))

    def queued(self) -> list[Job]:
        """Those that wait, due or not."""
        return _off_the_loop(self._runner.queued)

    def due(self) -> list[Job]:
        now = self._queues.clock.now()
        return [job for job in self.queued() if (job.due <= now if job.due else not job.waiting)]

    def depth(self, queue: str | None = None) -> int:
        return sum(queue in (None, job.queue) for job in self.queued())

    def in_flight(self) -> list[Job]:
        """Those that have begun and not ended."""
        with observer.own():
            held = _off_the_loop(lambda: [j for a in self._queues.adapters for j in a.in_flight()])
        return list({job.id: job for job in (*held, *self._runner.running)}.values())

    def cancel(self, job: Job) -> None:
        def cancel() -> None:
            for adapter in self._queues.adapters:
                if any(other.id == job.id for other in (*adapter.queued(), *adapter.in_flight())):
                    return adapter.cancel(job.id)
            raise HermeticError("X_JOB_UNKNOWN", f"{job!r} is not queued", "look at jobs.queued()")

        with observer.own():
            _off_the_loop(cancel)

    def crash_proof(self, task: Any, /, *args: Any, **kwargs: Any) -> CrashProof:
        """Kill the job at each boundary, and compare its effects. Every run is undone.

        A proof that did not hold fails the test, unless its `verdict` or `findings` were read.
        """
        __tracebackhide__ = True
        enqueue = partial(self._runner.enqueue, task, args, kwargs, self._identity)
        self._proofs.append(
            proof := _off_the_loop(Prover(self._runner, enqueue, self._terms).prove)
        )
        return proof

    def simulate(
        self,
        scenario: Callable[[], object] | None = None,
        invariant: Callable[[], object] | None = None,
        *,
        workers: int = 3,
        seeds: int = 20,
        start: int | None = None,
        faults: Sequence[str] = FAULTS,
    ) -> list[Simulation]:
        """For each seed: call `scenario`, race the queued jobs to their end, and call `invariant`.

        That breaks by an exception or a false result other than None. Every run is undone.
        """
        __tracebackhide__ = True
        fix = "jobs.simulate(lambda: jobs.enqueue(...), lambda: db.value(...) == 2)"
        calls = [invariant, scenario or invariant]
        if not invariant or not all(
            callable(c) and not asyncio.iscoroutinefunction(c) for c in calls
        ):
            cause = "simulate takes a scenario and an invariant, as plain functions"
            raise HermeticError("X_INVARIANT", cause, fix)
        if workers not in range(1, _MOST_WORKERS + 1) or seeds not in range(1, _MOST_SEEDS + 1):
            cause = f"simulate takes 1 to {_MOST_WORKERS} workers and 1 to {_MOST_SEEDS:,} seeds"
            raise HermeticError("X_INVARIANT", cause, "pass workers=3, seeds=20")
        if not isinstance(start, int | None):
            raise HermeticError("X_INVARIANT", f"{start!r} is no seed", "pass start=7")
        for name in faults:
            if name not in FAULTS:
                cause = f"{name!r} is not a fault: {', '.join(FAULTS)}"
                raise HermeticError(
                    "X_INVARIANT", cause, f'write faults=["{nearest(str(name), FAULTS)}"]'
                )
        simulator = Simulator(self._runner, scenario, invariant, list(faults))
        return _off_the_loop(lambda: simulator.run(workers, seeds, start, self._replay))


def _off_the_loop(call: Callable[[], _T]) -> _T:
    """Queue libraries and Django's ORM refuse a thread whose event loop is running."""
    __tracebackhide__ = True
    if asyncio._get_running_loop() is None:
        return call()
    with ThreadPoolExecutor(1, "worker") as thread:
        try:
            return thread.submit(copy_context().run, call).result()
        finally:
            for tidy in working.before_exit:
                thread.submit(tidy).result()
