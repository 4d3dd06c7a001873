"""Let one async engine serve a new event loop in each test. asyncpg's connections cannot."""

import asyncio
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from hermetic.hooks import around
from hermetic.patching import when_imported

_records: "WeakKeyDictionary[Any, WeakSet[Any]]" = WeakKeyDictionary()


def install(_: object) -> None:
    from sqlalchemy import pool

    @around(pool.base._ConnectionRecord, "get_connection")
    def _get(get: Any, record: Any) -> Any:
        __tracebackhide__ = True
        if (loop := _loop_of(record)) is not None and loop is not asyncio.get_running_loop():
            connection = _detach(record)
            with suppress(RuntimeError):  # Its loop is closed.
                loop.call_soon_threadsafe(connection.terminate)
        connection = get(record)
        if (loop := _loop_of(record)) is not None:
            _records.setdefault(loop, WeakSet()).add(record)
        return connection

    @around(pool.AsyncAdaptedQueuePool, "_do_get")
    def _wait(get: Any, self: Any) -> Any:
        __tracebackhide__ = True
        self._pool._queue._loop = None  # A queue stays with the first loop that waited on it.
        return get(self)

    _end_with_their_loop(asyncio.selector_events.BaseSelectorEventLoop)
    when_imported("uvloop", lambda uvloop: _end_with_their_loop(uvloop.Loop))


def _loop_of(record: Any) -> Any:
    connection = getattr(record.dbapi_connection, "driver_connection", None)
    return connection._loop if type(connection).__module__.startswith("asyncpg") else None  # type: ignore[union-attr]


def _detach(record: Any) -> Any:
    """The pool then opens another in its place, without touching this one."""
    connection, record.dbapi_connection = record.dbapi_connection.driver_connection, None
    return connection


def _end_with_their_loop(kind: Any) -> None:
    @around(kind, "close")
    def _(close: Any, loop: Any) -> None:
        records = [record for record in _records.pop(loop, ()) if _loop_of(record) is loop]
        if records and not loop.is_closed() and not loop.is_running():
            for record in records:
                _detach(record).terminate()
            with suppress(RuntimeError):  # Another loop is running on this thread.
                loop.call_soon(loop.stop)
                loop.run_forever()
        close(loop)
