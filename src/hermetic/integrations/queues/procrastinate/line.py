"""The connector that an app's job manager uses in a test that names `jobs`.

The app's own may be closed, have no async side, or belong to an event loop that is waiting for us.
"""

import asyncio
import json
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partialmethod
from typing import TYPE_CHECKING, Any, TypeVar

import psycopg
from asgiref.sync import sync_to_async
from procrastinate import SyncPsycopgConnector, exceptions, sql
from procrastinate.connector import BaseAsyncConnector
from procrastinate.manager import JobManager

from hermetic.database import observer
from hermetic.jobs import workers
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from hermetic.integrations.queues.procrastinate.delivery import Claim

_T = TypeVar("_T")
_WHERE = "select current_database() || extract(epoch from pg_postmaster_start_time())"
_TABLE = "to_regclass('procrastinate_jobs')::oid"
running: "ContextVar[Claim | None]" = ContextVar("running", default=None)


class Pool:
    """Connections with no threads behind them, opened as they are needed."""

    def __init__(self, conninfo: str, keywords: dict[str, Any]) -> None:
        self._conninfo = conninfo
        self._keywords: dict[str, Any] = keywords | {"autocommit": True}
        self._idle: list[psycopg.Connection[Any]] = []

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection[Any]]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = psycopg.connect(self._conninfo, **self._keywords)
        try:
            yield connection
        finally:
            if not connection.closed:
                self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def is_djangos(connector: Any) -> bool:
    module = sys.modules.get("procrastinate.contrib.django.django_connector")
    return bool(module and isinstance(connector, module.DjangoConnector))


def address(connector: Any) -> tuple[str, dict[str, Any]]:
    """Where a connector leads, or will once it is open, in psycopg's terms."""
    if is_djangos(connector):
        from procrastinate.contrib.django.utils import connector_params

        return "", connector_params(connector.alias)
    if hasattr(connector, "_engine_dsn"):
        from sqlalchemy import make_url

        url = make_url(connector._engine.url if connector._engine else connector._engine_dsn)
        named = url.translate_connect_args(username="user", database="dbname")
        return "", named | dict(url.query) | connector._engine_kwargs.get("connect_args", {})
    given = connector._pool_args
    if pool := getattr(connector, "_async_pool", None) or getattr(connector, "_pool", None):
        given = vars(pool) if hasattr(pool, "conninfo") else given
    if connector.__module__.startswith("procrastinate.contrib"):  # psycopg2's and aiopg's.
        known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
        given = {("dbname" if name == "database" else name): given[name] for name in given}
        return given.get("dsn") or "", {name: given[name] for name in given.keys() & known}
    return _called(given.get("conninfo")) or "", _called(given.get("kwargs")) or {}


def _called(setting: Any) -> Any:
    setting = setting() if callable(setting) else setting
    return at_once(setting) if asyncio.iscoroutine(setting) else setting


def at_once(call: Coroutine[Any, Any, _T]) -> _T:
    """The result of a coroutine that never waits, as none does that only uses a `Line`."""
    try:
        call.send(None)
    except StopIteration as stop:
        result: _T = stop.value
        return result
    call.close()
    raise exceptions.ConnectorException("hermetic cannot wait for a connector's settings")


class Line:
    def __init__(self, connector: Any, pool: Pool, aborted: Callable[["Line", int], None]) -> None:
        self.connector, self._aborted = connector, aborted
        self.is_djangos = is_djangos(connector)
        self.place = ""
        """The database and table, which several apps may share."""
        self.trouble = ""
        """Why it has no place."""
        dumps, loads = (
            getattr(connector, name, None) or getattr(connector, f"_{name}", None)
            for name in ("json_dumps", "json_loads")
        )
        self._own: Any = SyncPsycopgConnector(json_dumps=dumps, json_loads=loads)
        self._own._pool = pool
        own: Any = self
        self.manager = JobManager(own)

    def locate(self, sandbox: Sandbox) -> None:
        ours = [each.admin.value(_WHERE) for each in sandbox.databases.values()]
        try:
            with observer.own():
                found = self._own.execute_query_one(f"{_WHERE} as database, {_TABLE} as jobs")
        except exceptions.ConnectorException:
            self.trouble = "its app's database cannot be reached"
            return
        if found["database"] not in ours:
            self.trouble = "its app's database is none of those under [tool.hermetic]"
        elif not found["jobs"]:
            self.trouble = "its app's database has no table procrastinate_jobs"
        else:
            self.place = f"{ours.index(found['database'])}.{found['jobs']}"

    def __getattr__(self, name: str) -> Any:
        """A statement on a connection that the app passes in is part of the app's transaction."""
        sync = name.endswith("_with_connection") and "async" not in name
        return getattr(self.connector.get_sync_connector() if sync else self.connector, name)

    def get_sync_connector(self) -> "Line":
        return self

    def in_transaction(self) -> bool:
        """Django's connector joins one. A real worker swaps it for another, which does not."""
        if not self.is_djangos or ((claim := running.get()) and not claim.in_transaction):
            return False
        connection = self.connector.connection
        return bool(connection.connection and not connection.autocommit)

    def _send(self, method: str, /, query: str, **arguments: Any) -> Any:
        __tracebackhide__ = True
        claim, joined = running.get(), self.in_transaction()
        crossing: AbstractContextManager[None] = nullcontext()
        if claim and claim.queue_only:
            crossing = workers.aside()
        elif workers.current() and query == sql.queries["defer_jobs"]:
            crossing = workers.boundary("enqueue", exceptions.ConnectorException)
        with crossing:
            answer = getattr(self.connector if joined else self._own, method)(query, **arguments)
        if query == sql.queries["cancel_job"] and arguments["abort"]:
            self._aborted(self, arguments["job_id"])
        if joined and answer:  # Django leaves JSON as text, for its own fields to read.
            for row in answer if isinstance(answer, list) else [answer]:
                if isinstance(row.get("args"), str):
                    row["args"] = json.loads(row["args"])
        return answer

    async def _send_async(self, method: str, /, query: str, **arguments: Any) -> Any:
        __tracebackhide__ = True
        claim = running.get()
        if asyncio._get_running_loop():
            if not (claim or isinstance(self.connector, BaseAsyncConnector)):
                raise exceptions.SyncConnectorConfigurationError
            if self.is_djangos and (not claim or claim.in_transaction):
                return await sync_to_async(self._send)(method, query, **arguments)
        return self._send(method, query, **arguments)

    execute_query = partialmethod(_send, "execute_query")
    execute_query_one = partialmethod(_send, "execute_query_one")
    execute_query_all = partialmethod(_send, "execute_query_all")
    execute_query_async = partialmethod(_send_async, "execute_query")
    execute_query_one_async = partialmethod(_send_async, "execute_query_one")
    execute_query_all_async = partialmethod(_send_async, "execute_query_all")
