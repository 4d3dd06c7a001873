"""DBOS: its workflows are rows in the test database, and each that has begun is a parked thread."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from dbos import _core, _dbos, _error, _serialization

from hermetic.errors import HermeticError
from hermetic.integrations.queues.dbos import dequeuing, execution, seams
from hermetic.integrations.queues.dbos.background import Background, launched
from hermetic.integrations.queues.dbos.runs import Run
from hermetic.integrations.queues.dbos.system import System
from hermetic.integrations.queues.dbos.waits import Waits
from hermetic.jobs.adapter import Allowed, Delivery, Job, QueueAdapter
from hermetic.jobs.queues import Queues

_MESSAGES = ("notifications", "workflow_events", "streams")


class _Saved(NamedTuple):
    stretches: dict[Run, int]
    stranded: set[str]
    arrivals: dict[str, int]
    jobs: dict[str, Job]


class Adapter(QueueAdapter):
    name = "DBOS"

    def __init__(self, queues: Queues) -> None:
        super().__init__(queues)
        seams.check()
        self.failing: str | None = None
        self._runs: dict[str, Run] = {}
        self._stranded: set[str] = set()
        """Those whose thread has ended. If one is still pending, only recovery runs it again."""
        self.overtaken: set[Run] = set()
        """Those that still run, though their workflow has been recovered."""
        self._arrivals: dict[str, int] = {}
        self._jobs: dict[str, Job] = {}
        self.background = Background(queues)
        self.background.follow_scopes()
        System(self)
        Waits(self)
        execution.install(self)
        dequeuing.install()

    def keeps_tables_in(self, schema: str | None) -> None:
        own = ("workflow_*", "operation_outputs", "notifications", "streams", "datasource_outputs")
        self.tables = tuple({*self.tables, *(own if schema == "public" else [f"{schema}.*"])})
        prefix = "" if schema == "public" else f"{schema}."
        self.messages = tuple({*self.messages, *(prefix + name for name in _MESSAGES)})

    def arrived(self, workflow: str) -> None:
        self._arrivals.setdefault(workflow, len(self._arrivals))

    def ended(self, run: Run) -> None:
        self._runs.pop(run.id, None)
        self._jobs.pop(run.id, None)
        self._stranded |= run.workflows

    def overtake(self, run: Run) -> None:
        self.overtaken.add(self._runs.pop(run.id))

    def owns(self, task: Any) -> bool:
        return getattr(task, "dbos_function_name", None) in self.tasks()

    def tasks(self) -> Mapping[str, Any]:
        registry = _dbos._dbos_global_registry
        found = registry.workflow_info_map if registry else {}
        return {name: f for name, f in found.items() if not f.__module__.startswith("dbos.")}

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        __tracebackhide__ = True
        if not (dbos := launched()):
            fix = "call DBOS.launch() in a fixture, or enter the app's lifespan first"
            raise HermeticError("X_INVARIANT", "DBOS has not been launched", fix)
        handle = _core.start_workflow(dbos, task, tuple(args), dict(kwargs), execute_workflow=False)
        return str(handle.workflow_id)

    def _rows(self) -> list[Any]:
        rows = dequeuing.open_rows(dbos._sys_db) if (dbos := launched()) else []
        self._stranded &= {row.workflow_uuid for row in rows if row.status == "PENDING"}
        last = len(self._arrivals)
        return sorted(rows, key=lambda row: self._arrivals.get(row.workflow_uuid, last))

    def _has_begun(self, workflow: str) -> bool:
        active = launched()._active_workflows_set.is_active(workflow)
        active = active and all(run.id != workflow for run in self.overtaken)
        return bool(active or workflow in self._runs or workflow in self._stranded)

    def _job(self, workflow: str, due: datetime | None = None, status: Any = None) -> Job:
        if workflow not in self._jobs:
            db = launched()._sys_db
            status = status or db.get_workflow_status(workflow)
            given: Any = {"args": (), "kwargs": {}}
            with suppress(Exception):  # The workflow fails with this error once it runs.
                stored = status["inputs"], status["serialization"], db.serializer
                given = _serialization.deserialize_args(*stored)
            queue = status["queue_name"] or ""
            self._jobs[workflow] = Job(
                workflow, status["name"], given["args"], given["kwargs"], queue
            )
        job, run = self._jobs[workflow], self._runs.get(workflow)
        waits = list(run.waits) if run else []
        due = min((wait.due for wait in waits if wait.due), default=due)
        waiting = any(wait.happened for wait in waits) and not any(
            wait.happened and wait.happened() for wait in waits
        )
        if not waiting and any(wait.happened for wait in waits):
            due = None
        return Job(job.id, job.name, job.args, job.kwargs, job.queue, due, waiting=waiting)

    def _of(self, row: Any, status: Any = None) -> Job:
        return self._job(row.workflow_uuid, dequeuing.instant(row.delay_until_epoch_ms), status)

    def _parked(self) -> list[Run]:
        return [run for run in self._runs.values() if not run.held]

    def queued(self) -> list[Job]:
        parked = {run.id for run in self._parked()}
        return [
            self._of(row)
            for row in self._rows()
            if row.workflow_uuid in parked or not self._has_begun(row.workflow_uuid)
        ]

    def in_flight(self) -> list[Job]:
        return [self._of(row) for row in self._rows() if self._has_begun(row.workflow_uuid)]

    def claim(self, allowed: Allowed | None) -> Delivery | None:
        if not (dbos := launched()):
            return None
        rows, now = self._rows(), self.queues.clock.now()
        if any(timer <= now for row in rows for timer in dequeuing.timers(row)):
            dequeuing.sweep(dbos._sys_db, len(rows))
            rows = self._rows()
        let = self._let_through(allowed, rows)
        if stretch := self._wake(let, rows, now) or self._begin(let, rows, {}):
            return stretch
        if not (wanted := [r for r in rows if r.status == "ENQUEUED" and r.workflow_uuid in let]):
            return None
        statuses = dequeuing.poll(dbos, wanted, rows)
        return self._begin(let, self._rows(), statuses)

    def _let_through(self, allowed: Allowed | None, rows: list[Any]) -> set[str]:
        """A workflow that waits for an event or a result may need any of its children to run."""
        known = {*self._runs, *(row.workflow_uuid for row in rows)}
        let = set(filter(allowed, known))
        unseen = list(let) if allowed else []
        while unseen:
            run = self._runs.get(unseen.pop())
            if run and any(wait.happened for wait in run.waits):
                needed = {r.workflow_uuid for r in rows if r.parent_workflow_id in run.workflows}
                needed |= {workflow for wait in run.waits for workflow in wait.workflows}
                unseen += needed - let
                let |= needed
        return let

    def _wake(self, let: set[str], rows: list[Any], now: datetime) -> Delivery | None:
        by_id = {row.workflow_uuid: row for row in rows}
        for run in (run for run in self._parked() if run.id in let):
            row = by_id.get(run.id)
            if row and row.status != "PENDING":  # It was resumed, and starts again from its steps.
                self._runs.pop(run.id).abandon()
                continue
            run.over = [wait for wait in run.waits if wait.is_over(now)]
            if row is None:
                run.interruption = _error.DBOSWorkflowCancelledError(f"{run.id} was cancelled")
            if run.over or run.interruption:
                return execution.Stretch(self, self._job(run.id), run)
        return None

    def _begin(self, let: set[str], rows: list[Any], statuses: dict[str, Any]) -> Delivery | None:
        for row in sorted(rows, key=lambda row: row.priority or 0):
            workflow = row.workflow_uuid
            if row.status == "PENDING" and workflow in let and not self._has_begun(workflow):
                status = statuses.get(workflow) or launched()._sys_db.get_workflow_status(workflow)
                job = self._of(row, status)
                body = partial(execution.execute, self, status, row.owner_xid)
                run = self._runs[workflow] = Run(workflow, body)
                return execution.Stretch(self, job, run)
        return None

    def cancel(self, job_id: str) -> None:
        _dbos.DBOS.cancel_workflow(job_id)

    def next_timer(self, after: datetime) -> datetime | None:
        if not (rows := self._rows()):
            return None
        timers = [wait.due for run in self._parked() for wait in run.waits if wait.due]
        timers += [timer for row in rows for timer in dequeuing.timers(row)]
        timers += dequeuing.limits_lifted(launched(), rows)
        return min((timer for timer in timers if timer > after), default=None)

    def next_schedule(self, after: datetime) -> datetime | None:
        entries = dequeuing.schedules(dbos._sys_db, after) if (dbos := launched()) else []
        return min((entry.next_time.astimezone(UTC) for entry in entries), default=None)

    def fire_schedules(self, at: datetime) -> None:
        dequeuing.fire(launched()._sys_db, at)

    def fail_step(self, name: str | None) -> None:
        self.failing = name

    def clear(self) -> None:
        if left := [row.workflow_uuid for row in self._rows()]:
            launched()._sys_db.delete_workflows(left)

    def save(self) -> _Saved:
        stretches = {run: run.stretches for run in self._runs.values()}
        return _Saved(stretches, set(self._stranded), dict(self._arrivals), dict(self._jobs))

    def restore(self, saved: _Saved | None) -> None:
        if saved is None:
            self.background.end()
        stretches, self._stranded, self._arrivals, self._jobs = saved or _Saved({}, set(), {}, {})
        self.abandon(stretches)

    def abandon(self, but: Mapping[Run, int]) -> None:
        """A thread cannot go back, so a workflow that has moved since is replayed from its rows."""
        for run in list(self._runs.values()):
            if but.get(run) != run.stretches:
                self._runs.pop(run.id).abandon()
