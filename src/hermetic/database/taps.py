"""The seams at which the observer hears each driver. None is touched until someone listens."""

from collections.abc import Callable
from functools import cache, partial, wraps
from inspect import iscoroutinefunction
from typing import Any

from hermetic.database import observer
from hermetic.database.observer import Ambient, ambient, everywhere, see
from hermetic.hooks import around, set_on_native
from hermetic.patching import when_imported

Reader = Callable[..., tuple[Any, Any]]
"""From a method's arguments, the SQL (if it is the app's) and its parameters."""


@cache
def install() -> None:
    for name, patch in _PATCHES.items():
        when_imported(name, patch)


def _tap(driver: str, kind: Any, name: str, read: Reader, put: Any = setattr) -> None:
    send = getattr(kind, name)

    def tapped(*args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if everywhere or ambient.get().heard is not None:
            if read is _execute and len(args) == 3 and type(args[1]) is str:
                _, sql, params = args
            else:
                sql, params = read(*args, **keywords)
            if sql:
                see(sql, params, driver)
        return send(*args, **keywords)

    async def tapped_async(*args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if everywhere or ambient.get().heard is not None:
            sql, params = read(*args, **keywords)
            if sql:
                see(sql, params, driver)
        return await send(*args, **keywords)

    # asyncpg awaits its protocol at once, so that needs no coroutine of ours in between.
    awaited = driver != "asyncpg" and iscoroutinefunction(send)
    put(kind, name, wraps(send)(tapped_async if awaited else tapped))


def _first(sets: Any) -> Any:
    """An iterator is left for the driver to use up."""
    return sets[0] if isinstance(sets, list | tuple) and sets else None


def _execute(cursor: Any, query: Any = None, params: Any = None, *_: Any, **named: Any) -> Any:
    if named:
        query = query or named.get("statement") or named.get("sql")
        params = named.get("vars", params)
    if isinstance(query, str | bytes):
        return query, params
    return query.as_string(cursor) if hasattr(query, "as_string") else None, params


def _execute_many(cursor: Any, query: Any = None, params_seq: Any = None, **named: Any) -> Any:
    return _execute(cursor, query, _first(named.get("vars_list", params_seq)))


def _psycopg(module: Any) -> None:
    for kind in (module.Cursor, module.AsyncCursor):
        for name in ("execute", "stream", "copy"):
            _tap("psycopg", kind, name, _execute)
        _tap("psycopg", kind, "executemany", _execute_many)
    for kind in (module.ServerCursor, module.AsyncServerCursor):
        _tap("psycopg", kind, "execute", _execute)


def _psycopg2(module: Any) -> None:
    tap = partial(_tap, "psycopg2", module.extensions.cursor, put=set_on_native)
    tap("execute", _execute)
    tap("executemany", _execute_many)
    tap("copy_expert", lambda *args, **named: (_execute(*args, **named)[0], None))


def _asyncpg(module: Any) -> None:
    tap = partial(_tap, "asyncpg", module.protocol.Protocol)
    send = module.protocol.Protocol.bind_execute

    # Nearly every statement comes this way, by keywords, which are slow to gather and pass on.
    def bind_execute(
        self: Any,
        state: Any,
        args: Any,
        portal_name: str,
        limit: int,
        return_extra: bool,
        timeout: Any,
    ) -> Any:
        __tracebackhide__ = True
        if everywhere or ambient.get().heard is not None:
            see(state.query, args, "asyncpg")
        return send(self, state, args, portal_name, limit, return_extra, timeout)

    module.protocol.Protocol.bind_execute = bind_execute
    tap("bind", lambda _, state, args, *a, **k: (state.query, args))
    tap("bind_execute_many", lambda _, state, args, *a, **k: (state.query, _first(args)))
    for name in ("query", "copy_in", "copy_out"):
        tap(name, lambda _, query, *a, **k: (query, None))
    # On meeting a new type, a connection asks the catalog about it. That is not the app's doing.
    _run_in(lambda: ambient.get()._replace(ours=True), module.Connection, "_introspect_types")


def _pg8000(module: Any) -> None:
    def unnamed(connection: Any, statement: str, vals: Any = (), *_: Any, **__: Any) -> Any:
        return None if hasattr(connection, "hermetic_own") else statement, vals or None

    tap = partial(_tap, "pg8000", module.core.CoreConnection)
    tap("execute_simple", unnamed)
    tap("execute_unnamed", unnamed)
    tap("execute_named", lambda self, _, params, *rest: unnamed(self, rest[-1], params))
    for kind in (module.dbapi.Cursor, module.legacy.Cursor):  # Theirs is a loop of execute().
        _run_in(lambda: ambient.get()._replace(excuses=1), kind, "executemany")


def _run_in(state: Callable[[], Ambient], kind: Any, name: str) -> None:
    def run(call: Any, /, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if not observer.is_listening():
            return call(*args, **keywords)
        with observer.within(state()):
            return call(*args, **keywords)

    async def run_async(call: Any, /, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if not observer.is_listening():
            return await call(*args, **keywords)
        with observer.within(state()):
            return await call(*args, **keywords)

    around(kind, name)(run_async if iscoroutinefunction(getattr(kind, name)) else run)


def _methods(state: Callable[[], Ambient], *paths: str) -> Callable[[Any], None]:
    def patch(module: Any) -> None:
        for path in paths:
            kind, name = path.split(".")
            _run_in(state, getattr(module, kind), name)

    return patch


def _thread_pools(module: Any) -> None:
    @around(module.ThreadPoolExecutor, "submit")
    def _(submit: Any, pool: Any, /, *args: Any, **keywords: Any) -> Any:
        if args and observer.is_listening():
            args = _call_within, observer.handed_over(), *args
        return submit(pool, *args, **keywords)


def _call_within(state: Ambient, call: Any, /, *args: Any, **keywords: Any) -> Any:
    __tracebackhide__ = True
    with observer.within(state):
        return call(*args, **keywords)


_handing_over = partial(_methods, observer.handed_over)
_requests = partial(_methods, lambda: ambient.get()._replace(request=object()))
_httpx = _requests("ASGITransport.handle_async_request", "WSGITransport.handle_request")

_PATCHES = {
    "psycopg": _psycopg,
    "psycopg2": _psycopg2,
    "asyncpg": _asyncpg,
    "pg8000": _pg8000,
    "asyncio": _handing_over("BaseEventLoop.create_task"),
    "uvloop": _handing_over("Loop.create_task"),
    "asgiref.sync": _handing_over("SyncToAsync.__call__", "AsyncToSync.__call__"),
    "concurrent.futures.thread": _thread_pools,
    "django.core.handlers.base": _requests(
        "BaseHandler.get_response", "BaseHandler.get_response_async"
    ),
    "flask.app": _requests("Flask.__call__"),
    "starlette.applications": _requests("Starlette.__call__"),
    "starlette.testclient": _requests("TestClient.request"),
    "httpx": _httpx,
    "httpx2": _httpx,
}
