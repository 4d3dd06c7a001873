"""One table of jobs, and the apps that share it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from procrastinate.periodic import PeriodicDeferrer

from hermetic.integrations.queues.procrastinate.line import Line, at_once
from hermetic.jobs.adapter import Job

_APART = "hermetic: the one job to fetch"
_MOVE = "update procrastinate_jobs set queue_name = %(queue)s where id = %(id)s"
_EMPTY = """
    with periodic as (delete from procrastinate_periodic_defers) delete from procrastinate_jobs
"""


class Table:
    def __init__(self, line: Line, prefix: str, now: Callable[[], datetime]) -> None:
        self.line, self._prefix, self._now = line, prefix, now
        self.apps: list[Any] = []
        self._idle: list[int] = []
        self._beats: dict[int, datetime] = {}
        """The last heartbeat of each worker that we have registered."""

    def app_of(self, task_name: str) -> Any:
        return next((app for app in self.apps if task_name in app.tasks), self.apps[0])

    def id_of(self, number: int) -> str:
        return f"{self._prefix}{number}"

    def shown(self, row: Any) -> Job:
        return Job(
            self.id_of(row.id), row.task_name, (), row.task_kwargs, row.queue, row.scheduled_at
        )

    def rows(self, status: str) -> list[Any]:
        return list(self.line.manager.list_jobs(status=status))

    def find(self, number: int) -> Any:
        return next(iter(self.line.manager.list_jobs(id=number)), None)

    def empty(self) -> None:
        self.line.execute_query(_EMPTY)

    def fetch(self, wanted: Callable[[Any], bool] | None = None) -> Any:
        """By the library's own function, which heeds priorities and locks."""
        if wanted is None:
            return self._fetch(None)
        now = self._now()
        due = [row for row in self.rows("todo") if (row.scheduled_at or now) <= now]
        chosen = sorted(filter(wanted, due), key=lambda row: -row.priority)
        if len(chosen) == len(due):
            return self._fetch(None) if due else None
        for row in chosen:  # It can choose only by queue.
            self.line.execute_query(_MOVE, queue=_APART, id=row.id)
            fetched = self._fetch([_APART])
            self.line.execute_query(_MOVE, queue=row.queue, id=row.id)
            if fetched:
                return fetched.evolve(queue=row.queue)
        return None

    def _fetch(self, queues: list[str] | None) -> Any:
        worker = self._worker()
        row = at_once(self.line.manager.fetch_job(queues, worker))
        if row is None:
            self.release(worker)
        return row

    def _worker(self) -> int:
        """An idle one whose heartbeat is old may have been pruned, so it is replaced."""
        manager, now = self.line.manager, self._now()
        while self._idle:
            if self._beats[worker := self._idle.pop()] == now:
                return worker
            self.dismiss(worker)
        worker = int(at_once(manager.register_worker()))
        if not self.line.in_transaction():  # Its row could be rolled back unseen.
            self._beats[worker] = now
        return worker

    def beat(self, worker: int) -> None:
        if self._beats.get(worker, now := self._now()) != now:
            at_once(self.line.manager.update_heartbeat(worker))
            self._beats[worker] = now

    def release(self, worker: int) -> None:
        if worker in self._beats:
            self._idle.append(worker)

    def dismiss(self, worker: int) -> None:
        self._beats.pop(worker, None)
        at_once(self.line.manager.unregister_worker(worker))

    def forget_workers(self) -> None:
        self._idle.clear()
        self._beats.clear()

    def periodic(self) -> list[Any]:
        registries = dict.fromkeys(app.periodic_registry for app in self.apps)
        return [each for registry in registries for each in registry.periodic_tasks.values()]

    def defer_periodic(self, periodic: Any, at: datetime) -> None:
        deferrer = PeriodicDeferrer(self.app_of(periodic.task.name).periodic_registry)
        at_once(deferrer.defer_jobs([(periodic, round(at.timestamp()))]))


def next_tick(periodic: Any, after: datetime) -> datetime:
    seconds = periodic.croniter.get_next(ret_type=float, start_time=after.timestamp())
    return datetime.fromtimestamp(round(seconds), after.tzinfo)
