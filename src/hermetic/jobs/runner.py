"""Hand due jobs to a worker, and walk the clock from one wake-up to the next."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from contextvars import Context
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from hermetic.database import observer
from hermetic.errors import HermeticError
from hermetic.jobs import workers
from hermetic.jobs.adapter import Allowed, Delivery, Job, QueueAdapter, Result
from hermetic.jobs.queues import Queues
from hermetic.jobs.trace import Execution

MOST_EXECUTIONS = 10_000
_Enter = TypeVar("_Enter", bound=Callable[[Any, Any], AbstractContextManager[Any]])
_contexts: list[Callable[[Any, Any], AbstractContextManager[Any]]] = []


def job_context(enter: _Enter) -> _Enter:
    """Declare how the app sets its current actor and tenant: a context manager that takes both."""
    _contexts[:] = [enter]
    return enter


class Identity(NamedTuple):
    actor: Any = None
    tenant: Any = None

    def entered(self) -> AbstractContextManager[Any]:
        __tracebackhide__ = True
        if self.actor is None and self.tenant is None:
            return nullcontext()
        if not _contexts:
            cause = (
                "a job was to run as an actor or tenant, but how the app sets those is not declared"
            )
            fix = (
                "in conftest.py, put @hermetic.job_context on a context manager of (actor, tenant)"
            )
            raise HermeticError("X_INVARIANT", cause, fix)
        return _contexts[0](self.actor, self.tenant)


class Runner:
    def __init__(self, queues: Queues) -> None:
        self.queues, self.clock = queues, queues.clock
        self.executions: list[Execution] = []
        self.running: list[Job] = []
        self.identities: dict[str, Identity] = {}
        self._reached = queues.began
        """Schedules have fired up to here."""

    def enqueue(
        self, task: Any, args: Any, kwargs: Any, identity: Identity
    ) -> tuple[QueueAdapter, Job]:
        __tracebackhide__ = True
        adapter, task = self.queues.find(task)
        with identity.entered(), observer.own():
            job_id = adapter.enqueue(task, args, kwargs)
        self.identities[job_id] = identity
        name = getattr(task, "name", None) or getattr(task, "__qualname__", "")
        return adapter, Job(job_id, str(name), args, kwargs)

    def queued(self) -> list[Job]:
        with observer.own():
            return [job for adapter in self.queues.adapters for job in adapter.queued()]

    def claim(self, allowed: Allowed | None = None) -> Delivery | None:
        with workers.aside():
            return next(filter(None, (a.claim(allowed) for a in self.queues.adapters)), None)

    def execute(self, delivery: Delivery, worker: workers.Worker | None = None) -> Execution:
        """As in a worker process, the job sees none of the test's context variables."""
        __tracebackhide__ = True
        identity, at = self.identities.get(delivery.job.id, Identity()), self.clock.now()
        self.running.append(delivery.job)
        try:
            result = Context().run(_work, delivery, worker, identity)
        finally:
            self.running.remove(delivery.job)
        done = Execution(
            delivery.job, at, result.outcome, result.result, result.error, delivery.steps, *identity
        )
        self.executions.append(done)
        return done

    def next_timer(self, after: datetime) -> datetime | None:
        with observer.own():
            return min(
                filter(None, (a.next_timer(after) for a in self.queues.adapters)), default=None
            )

    def drain(self, *, catch_up: bool, schedules: bool) -> list[Execution]:
        """With `catch_up`, what fell due since the last drain first runs at its own instant."""
        __tracebackhide__ = True
        first, now = len(self.executions), self.clock.now()
        if catch_up and self.clock.mode != "real":
            if self._reached < now:
                # These may have been enqueued just now, and must not run before that.
                undelayed = {job.id for job in self.queued() if job.due is None and not job.waiting}
                for _ in self._walk(now, schedules=schedules):
                    self._run_due(first, lambda job_id: job_id not in undelayed)
            self._reached = now
        self._run_due(first, None)
        return self.executions[first:]

    def advance(self, by: timedelta, *, schedules: bool) -> list[Execution]:
        __tracebackhide__ = True
        first = len(self.executions)
        self.drain(catch_up=True, schedules=schedules)
        for _ in self._walk(self.clock.advance(by), schedules=schedules):
            self._run_due(first, None)
        self._run_due(first, None)
        return self.executions[first:]

    def _walk(self, until: datetime, *, schedules: bool) -> Iterator[None]:
        """Stop at each instant up to `until` at which something falls due, and end there."""
        adapters = self.queues.adapters if schedules else []
        try:
            for _ in range(MOST_EXECUTIONS):
                with observer.own():
                    periodic = {a: a.next_schedule(self._reached) for a in adapters}
                at = min(
                    filter(None, (self.next_timer(self._reached), *periodic.values())), default=None
                )
                if at is None or at > until:
                    return
                self._reached = at
                self.clock.set(at)
                with workers.aside():
                    for adapter in (adapter for adapter, due in periodic.items() if due == at):
                        adapter.fire_schedules(at)
                yield
            raise runaway(self.executions)
        finally:
            self._reached = until
            if self.clock.now() < until:
                self.clock.set(until)

    def _run_due(self, first: int, allowed: Allowed | None) -> None:
        __tracebackhide__ = True
        while delivery := self.claim(allowed):
            self.execute(delivery)
            if len(self.executions) - first > MOST_EXECUTIONS:
                raise runaway(self.executions[first:])


def runaway(executions: list[Execution]) -> HermeticError:
    busiest = Counter(execution.name for execution in executions).most_common(3)
    return HermeticError(
        "X_JOB_RUNAWAY",
        f"the queue was not empty after {MOST_EXECUTIONS:,} executions or wake-ups: "
        + ", ".join(f"{name} ran {count:,} times" for name, count in busiest),
        "stop the job that enqueues or retries for ever; after a long move of the clock, "
        "pass schedules=False",
    )


def _work(delivery: Delivery, worker: workers.Worker | None, identity: Identity) -> Result:
    __tracebackhide__ = True
    observer.ambient.set(observer.Ambient(request=delivery))  # Two jobs are not one loop.
    result = Result("killed")
    try:
        with identity.entered():
            workers.take_up(worker)
            try:
                result = delivery.run()
            finally:
                workers.take_up(None)
    except BaseException as error:
        if not (worker and worker.dead) or isinstance(error, KeyboardInterrupt):
            raise
    if worker and worker.dead:
        for forget in workers.after_death:
            forget()
        return Result("killed")
    return result
