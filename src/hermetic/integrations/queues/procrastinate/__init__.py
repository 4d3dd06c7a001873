"""Procrastinate's jobs are rows, so the database's isolation empties and restores the queue."""

import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

import procrastinate.worker
from procrastinate import manager, sql, utils
from procrastinate.tasks import Task

from hermetic.database import observer
from hermetic.errors import HermeticError
from hermetic.hooks import around
from hermetic.integrations.queues.procrastinate import loops
from hermetic.integrations.queues.procrastinate.delivery import Claim
from hermetic.integrations.queues.procrastinate.line import Line, Pool, address
from hermetic.integrations.queues.procrastinate.table import Table, next_tick
from hermetic.jobs.adapter import Allowed, Delivery, Job, QueueAdapter
from hermetic.jobs.queues import Queues

_SEAMS = attrgetter(
    "App._worker",
    "worker.Worker._process_job",
    "worker.Worker._log_job_outcome",
    "worker.Worker._persist_job_status",
    "manager.JobManager.register_worker",
    "utils.sync_to_async",
)
_SECOND = timedelta(seconds=1)


class Adapter(QueueAdapter):
    name = "Procrastinate"
    tables = ("procrastinate_*", "*.procrastinate_*")

    def __init__(self, queues: Queues) -> None:
        super().__init__(queues)
        _SEAMS(procrastinate)
        if missing := {"defer_jobs", "cancel_job"} - sql.queries.keys():
            raise AttributeError(f"it has no query {missing.pop()}")
        self.loops, self.claims = loops.Loops(), list[Claim]()
        self._apps: WeakKeyDictionary[Any, None] = WeakKeyDictionary()
        self._first: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        """The connector with which each job manager was made."""
        self._pools: dict[str, Pool] = {}
        self._lines: dict[Any, Line] = {}
        self._tables: dict[str, Table] = {}
        self._default: Any = None

        @around(procrastinate.App, "__init__")
        def _(create: Any, app: Any, *args: Any, **keywords: Any) -> None:
            create(app, *args, **keywords)
            self._apps[app] = None
            self._first[app.job_manager] = vars(app.job_manager)["connector"]

    def _take_over(self) -> None:
        """Not before a test names `jobs`, so that other suites meet the library as it is."""
        sandbox, self._default = self.queues.sandbox, procrastinate.PsycopgConnector()
        sandbox.on_new_schema.append(self._hang_up)
        sandbox.on_close(self._hang_up)
        sandbox.on_close(self.loops.close)

        def connector(jobs: Any) -> Any:
            own = vars(jobs)["connector"]
            if isinstance(own, Line) or not self.queues.driven:
                return own
            line = self._line(jobs)
            return line if line.place else own

        def keep(jobs: Any, connector: Any) -> None:
            vars(jobs)["connector"] = connector

        kind: Any = manager.JobManager
        kind.connector = property(connector, keep)

        @around(utils, "sync_to_async")
        async def _(on_a_thread: Any, call: Any, /, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            run = loops.off_the_loop.get() or on_a_thread
            return await run(partial(call, *args, **keywords))

    def _hang_up(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _line(self, jobs: Any) -> Line:
        """It has a place only if it leads to a table of jobs in a database of ours."""
        testing = sys.modules.get("procrastinate.testing")
        connector = next(
            each
            for each in (vars(jobs)["connector"], self._first.get(jobs), self._default)
            if each and not (testing and isinstance(each, testing.InMemoryConnector))
        )
        if (line := self._lines.get(connector)) and line.place:
            return line
        where = address(connector)
        pool = self._pools.setdefault(repr(where), Pool(*where))
        line = self._lines[connector] = Line(connector, pool, self._abort)
        line.locate(self.queues.sandbox)
        return line

    def _all_apps(self) -> list[Any]:
        if self._default is None:
            self._take_over()
        if isinstance(self.queues.app, procrastinate.App):
            self._apps[self.queues.app] = None
        apps = list(self._apps)
        for app in apps:
            app.perform_import_paths()
        return apps

    def _in_use(self) -> list[Table]:
        found: dict[Table, list[Any]] = {}
        for app in self._all_apps():
            if (line := self._line(app.job_manager)).place:
                found.setdefault(self._table(line), []).append(app)
        for table, apps in found.items():
            # Only Django's connector can see into a transaction of the test's.
            lines = (self._line(app.job_manager) for app in apps)
            table.apps, table.line = apps, max(lines, key=attrgetter("is_djangos"))
        return list(found)

    def _table(self, line: Line) -> Table:
        if line.place not in self._tables:
            prefix = f"{line.place}:" if self._tables else ""
            self._tables[line.place] = Table(line, prefix, self.queues.clock.now)
        return self._tables[line.place]

    def _abort(self, line: Line, number: int) -> None:
        for claim in self.claims:
            if (claim.table.line.place, claim.row.id) == (line.place, number):
                claim.abort()

    def owns(self, task: Any) -> bool:
        return isinstance(task, Task)

    def tasks(self) -> Mapping[str, Any]:
        every = (task for app in self._all_apps() for task in app.tasks.values())
        return {t.name: t for t in every if t.func.__module__ != "procrastinate.builtin_tasks"}

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        __tracebackhide__ = True
        if args:
            cause = f"Procrastinate passes arguments only by name, and {task.name} got {len(args)} without"
            raise HermeticError("X_INVARIANT", cause, "write jobs.run(task, name=value)")
        self._all_apps()
        deferrer = task.configure()
        self._apps[task.blueprint] = None
        if not (line := self._line(deferrer.job_manager)).place:
            raise HermeticError(
                "X_CONFIG_INVALID",
                f"{task.name} cannot be queued: {line.trouble}",
                "give the app's connector DATABASE_URL, and apply the output of "
                "`procrastinate schema --read` in a migration",
            )
        return self._table(line).id_of(deferrer.defer(**kwargs))

    def queued(self) -> list[Job]:
        return [table.shown(row) for table in self._in_use() for row in table.rows("todo")]

    def in_flight(self) -> list[Job]:
        return [table.shown(row) for table in self._in_use() for row in table.rows("doing")]

    def claim(self, allowed: Allowed | None) -> Delivery | None:
        for table in self._in_use():
            wanted = partial(_is_allowed, allowed, table) if allowed else None
            if claim := self.take(table, wanted):
                return claim
        return None

    def take(self, table: Table, wanted: Callable[[Any], bool] | None) -> Claim | None:
        for live in self.claims:
            live.table.beat(live.row.worker_id)
        row = table.fetch(wanted)
        return Claim(self, table, row) if row else None

    def cancel(self, job_id: str) -> None:
        number = int(job_id.rpartition(":")[2])
        for table in self._in_use():
            if table.id_of(number) == job_id:
                table.line.manager.cancel_job_by_id(number, abort=True)

    def next_schedule(self, after: datetime) -> datetime | None:
        periodic = (each for table in self._in_use() for each in table.periodic())
        return min((next_tick(each, after) for each in periodic), default=None)

    def fire_schedules(self, at: datetime) -> None:
        for table in self._in_use():
            for periodic in table.periodic():
                if next_tick(periodic, at - _SECOND) == at:
                    table.defer_periodic(periodic, at)

    def clear(self) -> None:
        self._lines.clear()
        self._tables.clear()
        with observer.own():
            for table in self._in_use():
                table.empty()

    def restore(self, saved: Any) -> None:
        for table in self._tables.values():
            table.forget_workers()


def _is_allowed(allowed: Allowed, table: Table, row: Any) -> bool:
    return allowed(table.id_of(row.id))
