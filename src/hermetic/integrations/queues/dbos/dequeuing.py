"""One round of what DBOS's threads do: sweep delays and timeouts, poll queues, fire schedules."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import sqlalchemy
from dbos import _queue, _scheduler, _sys_db

from hermetic.hooks import around
from hermetic.integrations.queues.dbos import waits

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_MS = 200_000_000_000_000
_poll, _Entry, _fire = (
    _queue.queue_worker_thread,
    _scheduler._ScheduleEntry,
    _scheduler._enqueue_ticks,
)
_COLUMNS = (
    *("workflow_uuid", "status", "owner_xid", "parent_workflow_id"),
    *("queue_name", "queue_partition_key", "priority"),
    *("name", "executor_id", "recovery_attempts"),
    *("delay_until_epoch_ms", "workflow_deadline_epoch_ms"),
)

_order: ContextVar[list[str] | None] = ContextVar("order", default=None)
_dequeued: ContextVar[dict[str, Any]] = ContextVar("dequeued")


def instant(milliseconds: int | None) -> datetime | None:
    if milliseconds is None or milliseconds > _LATEST_MS:
        return None
    return _EPOCH + timedelta(milliseconds=milliseconds)


def _read(db: Any, query: Any) -> list[Any]:
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        return list(connection.execute(query))


def open_rows(db: Any) -> list[Any]:
    return _read(db, _open(db))


@lru_cache(1)
def _open(db: Any) -> Any:
    table = db.tables.workflow_status.c
    query = sqlalchemy.select(*(table[name] for name in _COLUMNS)).where(
        table.status.in_(["PENDING", "ENQUEUED", "DELAYED"]),
        db._name_filter(table.application_name, db.app_name),
    )
    return query.order_by(table.created_at, table.workflow_uuid)


def timers(row: Any) -> Iterator[datetime]:
    delay = row.delay_until_epoch_ms if row.status == "DELAYED" else None
    return filter(None, map(instant, (delay, row.workflow_deadline_epoch_ms)))


def sweep(db: Any, count: int) -> None:
    """DBOS takes only what is a millisecond overdue, which a frozen clock never reaches."""
    token = waits.ahead.set(0.0015)
    try:
        db.transition_delayed_workflows()
        db.cancel_timed_out_workflows(count)
    finally:
        waits.ahead.reset(token)


def _queues(dbos: Any, rows: Sequence[Any]) -> Iterator[Any]:
    internal = {queue.name: queue for queue in dbos._registry.internal_queues()}
    for name in dict.fromkeys(row.queue_name for row in rows if row.status == "ENQUEUED"):
        if queue := internal.get(name) or dbos._sys_db.get_queue(name):
            yield queue


class _Once(threading.Event):
    """As both the stop event and the wake event, this lets the poll go round once."""

    def __init__(self) -> None:
        super().__init__()
        self._rounds = 0

    def wait(self, timeout: float | None = None) -> bool:
        self._rounds += 1
        return True

    def is_set(self) -> bool:
        return self._rounds > 1


def poll(dbos: Any, wanted: Sequence[Any], rows: Sequence[Any]) -> dict[str, Any]:
    """Turn pending as many as the limits of the queues of `wanted` allow, and give their statuses."""
    active = dbos._active_workflows_set
    statuses: dict[str, Any] = {}
    with ExitStack() as undo:
        undo.callback(_order.reset, _order.set([row.workflow_uuid for row in rows]))
        undo.callback(_dequeued.reset, _dequeued.set(statuses))
        for row in rows:  # Those that are dequeued and not yet begun count against the worker.
            if row.status == "PENDING" and not active.is_active(row.workflow_uuid):
                entry = active.add(row.workflow_uuid, row.queue_name, row.queue_partition_key)
                undo.callback(entry.release)
        for queue in _queues(dbos, wanted):
            _poll(once := _Once(), dbos, queue, once)
    return statuses


def limits_lifted(dbos: Any, rows: Sequence[Any]) -> Iterator[datetime]:
    table = dbos._sys_db.tables.workflow_status.c
    for queue in _queues(dbos, rows):
        for limiter in filter(None, (queue._limiter, queue._partition_limiter)):
            ends = sqlalchemy.select(table.started_at_epoch_ms + int(limiter["period"] * 1000))
            query = ends.where(table.queue_name == queue.name, table.rate_limited).distinct()
            yield from filter(None, (instant(end) for (end,) in _read(dbos._sys_db, query)))


def schedules(db: Any, after: datetime) -> list[Any]:
    found = db.list_schedules(application_name=db.app_name)
    return [_Entry(each, db.serializer, after) for each in found if _Entry.is_active(each)]


def fire(db: Any, at: datetime) -> None:
    entries = schedules(db, at - timedelta(seconds=1))
    ticks = [(entry.definition, entry.next_time) for entry in entries if entry.next_time == at]
    _fire(db, ticks, stamp_last_fired=True)


def install() -> None:
    @around(_queue, "execute_dequeued_workflow")
    def _(execute: Any, dbos: Any, status: Any, *args: Any) -> Any:
        if _order.get() is None:
            return execute(dbos, status, *args)
        _dequeued.get()[status["workflow_uuid"]] = status
        return None

    @around(_sys_db.SystemDatabase, "start_queued_workflows")
    def _(dequeue: Any, db: Any, *args: Any, **keywords: Any) -> Any:
        if _order.get() and not sqlalchemy.event.contains(db.engine, "before_execute", _in_order):
            sqlalchemy.event.listen(db.engine, "before_execute", _in_order, retval=True)
        return dequeue(db, *args, **keywords)


def _in_order(_: Any, query: Any, many: Any, params: Any, options: Any) -> tuple[Any, Any, Any]:
    """On a frozen clock all were created at once, and DBOS has nothing else to order them by."""
    order = _order.get()
    if (
        order
        and order[1:]
        and isinstance(query, sqlalchemy.Select)
        and query._for_update_arg is not None
    ):
        column = query.selected_columns.get("workflow_uuid")
        if column is not None:
            listed = sqlalchemy.cast(order, sqlalchemy.ARRAY(sqlalchemy.Text))
            query = query.order_by(sqlalchemy.func.array_position(listed, column))
    return query, many, params
