"""The entries of `beat_schedule`, for a beat that started with the test."""

from copy import copy
from datetime import UTC, datetime, timedelta
from typing import Any

from celery import beat, schedules


class Entry:
    def __init__(self, app: Any, name: str, fields: dict[str, Any], began: datetime) -> None:
        self._app, self._began = app, began
        self._entry = beat.ScheduleEntry(**{**fields, "name": name, "app": app})

    def next_after(self, after: datetime) -> datetime:
        schedule, at = self._entry.schedule, self._began
        if not isinstance(schedule, schedules.schedule):
            return self._following(after)
        if not schedule.relative:
            every: timedelta = schedule.run_every
            return at + ((after - at) // every + 1) * every
        while (at := self._following(at)) <= after:
            pass
        return at

    def _following(self, last: datetime) -> datetime:
        schedule, local = copy(self._entry.schedule), last.astimezone(self._app.timezone)
        schedule.app, schedule.nowfun = self._app, lambda: local
        remaining: timedelta = schedule.remaining_estimate(local)
        return last.astimezone(UTC) + max(remaining, timedelta.resolution)

    def send(self) -> None:
        beat.Scheduler(self._app, lazy=True).apply_async(self._entry, advance=False)


def entries(app: Any, began: datetime) -> list[Entry]:
    return [Entry(app, name, fields, began) for name, fields in app.conf.beat_schedule.items()]
