"""The jobs that the app has registered with `rq.cron`."""

from collections.abc import Callable
from copy import copy
from datetime import datetime, timedelta
from typing import Any
from weakref import WeakValueDictionary

from hermetic.hooks import around
from hermetic.jobs.queues import Queues
from hermetic.patching import when_imported


class Schedules:
    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._cron: Any = None
        self._schedulers: WeakValueDictionary[int, Any] = WeakValueDictionary()
        when_imported("rq.cron", self._hook)

    def _hook(self, cron: Any) -> None:
        self._cron = cron

        @around(cron.CronScheduler, "register")
        def _(register: Any, scheduler: Any, *args: Any, **keywords: Any) -> Any:
            self._schedulers[id(scheduler)] = scheduler
            return register(scheduler, *args, **keywords)

    def _entries(self) -> list[tuple[Any, Any]]:
        """Each with its connection. Those of a configuration file have none."""
        loose = self._cron._job_data_registry if self._cron else ()
        return [(self._cron.CronJob(**data), None) for data in loose] + [
            (entry, scheduler.connection)
            for scheduler in self._schedulers.values()
            for entry in scheduler.get_jobs()
        ]

    def _next(self, entry: Any, after: datetime) -> datetime:
        if entry.interval:
            began, period = self._queues.began, timedelta(seconds=entry.interval)
            return began + ((after - began) // period + 1) * period
        entry = copy(entry)
        entry.latest_enqueue_time = after
        due: datetime = entry.get_next_enqueue_time()
        return due

    def next(self, after: datetime) -> datetime | None:
        return min((self._next(entry, after) for entry, _ in self._entries()), default=None)

    def fire(self, at: datetime, default: Callable[[], Any]) -> None:
        for entry, connection in self._entries():
            if self._next(entry, at - timedelta(seconds=1)) == at:
                entry.enqueue(connection or default())
