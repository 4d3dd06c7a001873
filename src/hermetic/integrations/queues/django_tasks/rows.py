"""The queue and the worker of django-tasks-db."""

from contextlib import suppress
from functools import cached_property
from importlib import import_module
from operator import attrgetter
from typing import Any

from hermetic.hooks import around
from hermetic.jobs import recovery, workers
from hermetic.jobs.adapter import Allowed, Delivery, Job, Loss, QueueAdapter, Result
from hermetic.jobs.queues import unsupported

_WAITS = ("1m", "9m", "50m", "23h", "6d", "23d")
"""Between sweeps. An app takes a job for stale at an age that we cannot read."""
_CLEAR = """
    with gone as (delete from {0} where id in
        (select id from {0} where status in ('READY', 'RUNNING') for update skip locked))
    select 1
"""
_rank = attrgetter("priority", "run_after", "enqueued_at")


class Rows:
    def __init__(self, adapter: QueueAdapter) -> None:
        self.adapter = adapter
        self.order: dict[str, object] = {}
        """Jobs as they were enqueued. On a frozen clock, the library's own order has ties."""

    @cached_property
    def model(self) -> Any:
        __tracebackhide__ = True
        try:
            models = import_module("django_tasks_db.models")
            self._undelayed, model = models.get_date_max, models.DBTaskResult
            attrgetter("claim", "set_successful", "set_failed", "objects.ready")(model)
            self.worker = import_module("django_tasks_db.management.commands.db_worker").Worker(
                queue_names=["*"],
                excluded_queue_names=[],
                interval=0,
                batch=True,
                backend_name="default",
                startup_delay=False,
                max_tasks=None,
                worker_id="hermetic",
            )
            attrgetter("run_task")(self.worker)
        except (AttributeError, ImportError, TypeError) as error:
            raise unsupported("django-tasks-db", error) from None

        @around(model, "save")
        def _(save: Any, row: Any, *args: Any, **keywords: Any) -> None:
            __tracebackhide__ = True
            new = row._state.adding
            save(row, *args, **keywords)
            if new:
                self.order[str(row.id)] = _rank(row)

        return model

    def clear(self) -> None:
        """On our own connection, since pytest-django has not yet let Django's be used."""
        table = self.model._meta.db_table
        for database in self.adapter.queues.sandbox.databases.values():
            if database.admin.value("select to_regclass(%s) is not null", table):
                database.admin.value(_CLEAR.format(table))

    def jobs(self, status: str) -> list[Job]:
        places = {job_id: place for place, job_id in enumerate(self.order)}
        found = map(self.job, self.model.objects.filter(status=status))
        return sorted(found, key=lambda job: (places.get(job.id, -1), job.id))

    def job(self, row: Any) -> Job:
        due = None if row.run_after == self._undelayed() else row.run_after.astimezone()
        args, kwargs = row.args_kwargs["args"], row.args_kwargs["kwargs"]
        return Job(str(row.id), row.task_path, args, kwargs, row.queue_name, due)

    def claim(self, allowed: Allowed | None) -> Delivery | None:
        if not self._may_be_ready():
            return None
        ready = self.model.objects.ready().order_by(*self.model._meta.ordering, "id")
        if allowed:
            ids = ready.values_list("id", flat=True)
            ready = ready.filter(id__in=[each for each in ids if allowed(str(each))])
        with import_module("django.db.transaction").atomic(ready.db):
            if not (row := ready.get_locked()):
                return None
            row = self._oldest(row, ready)
            row.claim(self.worker.worker_id)
        self.order.pop(str(row.id), None)
        return _Claimed(self, row)

    def _may_be_ready(self) -> bool:
        """Each drain ends on an empty queue, and the library's query is slow to build."""
        db = import_module("django.db")
        connection = db.connections[db.router.db_for_write(self.model)]
        table = connection.ops.quote_name(self.model._meta.db_table)
        with connection.cursor() as cursor:
            cursor.execute(f"select 1 from {table} where status = 'READY' limit 1")
            return cursor.fetchone() is not None

    def _oldest(self, row: Any, ready: Any) -> Any:
        rank = _rank(row)
        for job_id in (job_id for job_id, other in self.order.items() if other == rank):
            if found := row if job_id == str(row.id) else ready.filter(id=job_id).get_locked():
                return found
        return row


class _Claimed(Delivery):
    def __init__(self, rows: Rows, row: Any) -> None:
        super().__init__(rows.adapter, rows.job(row))
        self._rows, self._row = rows, row

    def run(self) -> Result:
        row, kind, ends = self._row, type(self._row), []

        def succeed(returned: Any) -> None:
            __tracebackhide__ = True
            with workers.boundary("acknowledgement"):
                kind.set_successful(row, returned)
            ends.append(Result("completed", returned))

        def fail(error: BaseException) -> None:
            __tracebackhide__ = True
            if isinstance(error, KeyboardInterrupt):
                raise error
            with workers.boundary("acknowledgement"):
                kind.set_failed(row, error)
            ends.append(Result("failed", error=error))

        row.set_successful, row.set_failed = succeed, fail
        self._rows.worker.run_task(row)
        return ends[-1]

    def _status(self) -> Any:
        rows = self._rows.model.objects.filter(id=self._row.id)
        return rows.values_list("status", flat=True).first()

    def _sweep(self) -> Any:
        for sweep in recovery.declared:
            for wait in _WAITS:
                self.adapter.queues.clock.advance(wait)
                sweep()
                if (status := self._status()) != "RUNNING":
                    return status
        return "RUNNING"

    def recover(self, death: str) -> Loss | None:
        if self._status() != "RUNNING" or (status := self._sweep()) == "READY":
            return None
        fix = 'set status="READY" on stale RUNNING rows of DBTaskResult, from time to time'
        if not recovery.declared:
            cause = "its row stays RUNNING, since db_worker never delivers a job again"
            return Loss("stuck", cause, f"{fix}, and declare that with @hermetic.job_recovery")
        if status == "RUNNING":
            return Loss("stuck", "the app's recovery has left its row RUNNING after 30 days", fix)
        return Loss("lost", f"the app's recovery has left its row {status or 'deleted'}", fix)

    def lapse(self) -> bool:
        """A sweep cannot tell a slow worker from a dead one."""
        db, alias = import_module("django.db"), self._row._state.db
        # One that needs a paused worker's lock would wait for ever, and is left out.
        with suppress(db.OperationalError), db.transaction.atomic(alias):
            with db.connections[alias].cursor() as cursor:
                cursor.execute("set local lock_timeout = 50")
            return bool(self._status() == "RUNNING" and self._sweep() == "READY")
        return False
