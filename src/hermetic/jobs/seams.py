"""Where a worker hears of commits, mail and Redis writes. None is touched until a fault is planned."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, NamedTuple

from hermetic import crossings
from hermetic.hooks import around, set_on_native
from hermetic.jobs import workers
from hermetic.patching import when_imported
from hermetic.sandbox import Sandbox

# A dead worker may still roll back, as the server would for it. The rest is how drivers and pools
# set up and check a connection, which one run does and the next need not.
_UNSEEN = re.compile(
    r"\s*((rollback|release|deallocate|show|set|reset)\b[^;]*;?$|;?\s*$|select 1;?$"
    r"|select (pg_catalog\.)?(version|current_schema|set_config)\(|select\b.*\bpg_type\b)",
    re.I | re.S,
)
_REDIS_READS = re.compile(
    r"[HM]?GET\w*|\w*(EXISTS|LEN|RANGE|TTL|SCAN|CARD|MEMBERS?)|KEYS|PING", re.I
)
_LOST = "the connection was lost before the answer came"
_END_SESSIONS = """
    select count(pg_terminate_backend(pid, 5000)) from pg_stat_activity
    where pid = any(%s::int[])
      and (state <> 'idle' or pid in (select pid from pg_locks where locktype = %s))
"""

_users: dict[int, workers.Worker] = {}
"""Who last used each backend. A pool may have lent it on."""


class _Driver(NamedTuple):
    backend: Callable[[Any], int]
    is_idle: Callable[[Any], bool]
    error: Callable[[str], Exception]


@cache
def install() -> None:
    for name, patch in _PATCHES.items():
        when_imported(name, patch)


def forget() -> None:
    _users.clear()


def end_sessions(sandbox: Sandbox, worker: workers.Worker) -> None:
    """Transactions and advisory locks end with a process that died or a connection that was lost."""
    backends = [backend for backend, user in _users.items() if user is worker and worker.struck]
    # As a parameter, since that word in a statement costs the session its connection.
    ended = (d.admin.value(_END_SESSIONS, backends, "advisory") for d in sandbox.databases.values())
    if backends and sum(ended):
        for listener in sandbox.on_new_schema:
            listener()


@contextmanager
def _sending(driver: _Driver, connection: Any, sql: object, *, whole: bool) -> Iterator[None]:
    __tracebackhide__ = True
    worker = workers.current()
    sql = sql.decode(errors="replace") if isinstance(sql, bytes) else getattr(sql, "query", sql)
    if worker is None or (isinstance(sql, str) and _UNSEEN.match(sql)):
        yield
        return
    worker.step()
    if not workers.is_aside():
        worker.sending()
    worker.session = driver.backend(connection)
    _users[worker.session] = worker
    try:
        yield
    finally:
        worker.answered()
    if whole and driver.is_idle(connection):
        worker.crossed("commit", lambda: driver.error(_LOST))


def _tap(
    driver: _Driver,
    kind: Any,
    name: str,
    connection: Callable[[Any], Any] = lambda self: self,
    *,
    awaited: bool = False,
    whole: bool = True,
    put: Any = setattr,
) -> None:
    send = getattr(kind, name)

    def sending(self: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if crossings.current.get() is crossings.NO_ONE or hasattr(self, "hermetic_own"):
            return send(self, *args, **keywords)
        with _sending(driver, connection(self), _sql(name, args), whole=whole):
            return send(self, *args, **keywords)

    async def sending_async(self: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with _sending(driver, connection(self), _sql(name, args), whole=whole):
            return await send(self, *args, **keywords)

    put(kind, name, wraps(send)(sending_async if awaited else sending))


def _sql(method: str, args: tuple[Any, ...]) -> object:
    if method.endswith("exit__"):
        return "rollback" if args[0] else "commit"
    return args[0] if args else None


def _libpq(module: Any) -> _Driver:
    return _Driver(
        lambda connection: 0 if connection.closed else connection.info.backend_pid,
        lambda connection: connection.info.transaction_status == 0,
        module.OperationalError,
    )


def _owner(cursor: Any) -> Any:
    return cursor.connection


@contextmanager
def _closing_anyway(connection: Any) -> Iterator[None]:
    """psycopg's `with` leaves a connection open if its commit raises, and later warns of that."""
    __tracebackhide__ = True
    try:
        yield
    finally:
        if workers.current() and not getattr(connection, "_pool", None):
            connection.pgconn.finish()


def _psycopg(module: Any) -> None:
    @around(module.Connection, "__exit__")
    def _(leave: Any, connection: Any, *details: Any) -> Any:
        with _closing_anyway(connection):
            return leave(connection, *details)

    @around(module.AsyncConnection, "__aexit__")
    async def _(leave: Any, connection: Any, *details: Any) -> Any:
        with _closing_anyway(connection):
            return await leave(connection, *details)

    driver = _libpq(module)
    for prefix, awaited, leave in (("", False, "__exit__"), ("Async", True, "__aexit__")):
        cursor = getattr(module, f"{prefix}Cursor")
        for name in ("execute", "executemany"):
            _tap(driver, cursor, name, _owner, awaited=awaited)
        for name in ("copy", "stream"):  # They only begin here.
            _tap(driver, cursor, name, _owner, whole=False)
        _tap(driver, getattr(module, f"{prefix}Connection"), "commit", awaited=awaited)
        transaction = getattr(module, f"{prefix}Transaction")
        _tap(driver, transaction, leave, _owner, awaited=awaited)


def _psycopg2(module: Any) -> None:
    driver = _libpq(module)
    for name in ("execute", "executemany", "callproc", "copy_expert", "copy_from"):
        _tap(driver, module.extensions.cursor, name, _owner, put=set_on_native)
    _tap(driver, module.extensions.connection, "commit", put=set_on_native)


def _asyncpg(module: Any) -> None:
    driver = _Driver(
        lambda protocol: protocol.get_server_pid(),
        lambda protocol: not protocol.is_in_transaction(),
        module.ConnectionDoesNotExistError,
    )
    for name in ("query", "bind_execute", "bind_execute_many", "copy_in"):
        _tap(driver, module.protocol.Protocol, name, awaited=True)


def _pg8000(module: Any) -> None:
    driver = _Driver(
        lambda connection: int.from_bytes(connection._backend_key_data[:4]),
        lambda connection: connection._transaction_status == b"I",
        module.InterfaceError,
    )
    for name in ("execute_simple", "execute_unnamed", "execute_named"):
        _tap(driver, module.core.CoreConnection, name)


@contextmanager
def _crossing(kind: str | None, error: Callable[[str], Exception]) -> Iterator[None]:
    __tracebackhide__ = True
    watcher = crossings.current.get()
    watcher.step()
    yield
    if kind:
        watcher.crossed(kind, lambda: error(_LOST))


def _calls(
    owner: Any, name: str, kind: Callable[..., str | None], error: Any, *, awaited: bool
) -> None:
    def call(send: Any, /, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with _crossing(kind(*args), error):
            return send(*args, **keywords)

    async def call_async(send: Any, /, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with _crossing(kind(*args), error):
            return await send(*args, **keywords)

    around(owner, name)(call_async if awaited else call)


def _smtp(module: Any) -> None:
    awaited = module.__name__ == "aiosmtplib"
    _calls(
        module.SMTP, "sendmail", lambda *_: "mail", module.SMTPServerDisconnected, awaited=awaited
    )


def _redis(module: Any) -> None:
    def command(_: object, name: object, *rest: object) -> str | None:
        return None if _REDIS_READS.fullmatch(str(name)) else "Redis write"

    error, awaited = module.ConnectionError, "asyncio" in module.__name__
    _calls(module.Redis, "execute_command", command, error, awaited=awaited)
    _calls(module.client.Pipeline, "execute", lambda *_: "Redis write", error, awaited=awaited)


def _thread_pools(module: Any) -> None:
    @around(module.ThreadPoolExecutor, "submit")
    def _(submit: Any, pool: Any, call: Any, /, *args: Any, **keywords: Any) -> Any:
        return submit(
            pool, workers.carrying(call) if workers.current() else call, *args, **keywords
        )


_PATCHES = {
    "psycopg": _psycopg,
    "psycopg2": _psycopg2,
    "asyncpg": _asyncpg,
    "pg8000": _pg8000,
    "smtplib": _smtp,
    "aiosmtplib": _smtp,
    "redis": _redis,
    "redis.asyncio": _redis,
    "concurrent.futures.thread": _thread_pools,
}
