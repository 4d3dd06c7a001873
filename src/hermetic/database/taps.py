"""The seams at which the observer hears each driver. None is touched until someone listens."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from hermetic.database import observer
from hermetic.database.observer import see
from hermetic.hooks import around, set_on_native
from hermetic.patching import when_imported


def install() -> None:
    if observer.watching:
        return
    observer.watching = True
    for name, patch in _PATCHES.items():
        when_imported(name, patch)


def _tap(
    kind: Any, name: str, sql: Callable[..., Any], *, awaited: bool = False, put: Any = setattr
) -> None:
    send = getattr(kind, name)

    def tapped(self: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if observer.is_listening() and (text := sql(self, *args, **keywords)):
            see(text)
        return send(self, *args, **keywords)

    async def tapped_async(self: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        return await tapped(self, *args, **keywords)

    put(kind, name, wraps(send)(tapped_async if awaited else tapped))


def _of_a_cursor(cursor: Any, query: Any = None, *_: Any, **keywords: Any) -> Any:
    query = query or keywords.get("statement") or keywords.get("sql")
    return query.as_string(cursor) if hasattr(query, "as_string") else query


def _psycopg(module: Any) -> None:
    for name in ("execute", "executemany", "stream", "copy"):
        _tap(module.Cursor, name, _of_a_cursor)
        _tap(module.AsyncCursor, name, _of_a_cursor, awaited=name.startswith("execute"))
    _tap(module.ServerCursor, "execute", _of_a_cursor)
    _tap(module.AsyncServerCursor, "execute", _of_a_cursor, awaited=True)


def _psycopg2(module: Any) -> None:
    for name in ("execute", "executemany", "copy_expert"):
        _tap(module.extensions.cursor, name, _of_a_cursor, put=set_on_native)


def _asyncpg(module: Any) -> None:
    for name in ("bind_execute", "bind_execute_many", "bind"):
        _tap(module.protocol.Protocol, name, lambda _, state, *a, **k: state.query)
    for name in ("query", "copy_in", "copy_out"):
        _tap(module.protocol.Protocol, name, lambda _, query, *a, **k: query)


def _pg8000(module: Any) -> None:
    def at(place: int) -> Callable[..., Any]:
        return lambda self, *args, **_: not hasattr(self, "hermetic_own") and args[place]

    for name, place in (("execute_simple", 0), ("execute_unnamed", 0), ("execute_named", -1)):
        _tap(module.core.CoreConnection, name, at(place))


def _asyncio(module: Any) -> None:
    @around(module.BaseEventLoop, "create_task")
    def _(create: Any, *args: Any, **keywords: Any) -> Any:
        if not observer.is_listening():
            return create(*args, **keywords)
        with observer.setting(observer.origin, observer.stack()):
            return create(*args, **keywords)


def _asgiref(module: Any) -> None:
    @around(module.SyncToAsync, "__call__")
    async def _(call: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        lines = observer.stack() if observer.is_listening() else ()
        with observer.setting(observer.origin, lines):
            return await call(*args, **keywords)


def _requests(kind: str, name: str, awaited: str = "") -> Callable[[Any], None]:
    def serve(call: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with observer.setting(observer.request, object()):
            return call(*args, **keywords)

    async def serve_async(call: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        with observer.setting(observer.request, object()):
            return await call(*args, **keywords)

    def patch(module: Any) -> None:
        for method, hook in ((name, serve), (awaited, serve_async)):
            if method:
                around(getattr(module, kind), method)(hook)

    return patch


_PATCHES = {
    **{"psycopg": _psycopg, "psycopg2": _psycopg2, "asyncpg": _asyncpg, "pg8000": _pg8000},
    **{"asyncio": _asyncio, "asgiref.sync": _asgiref},
    "django.core.handlers.base": _requests("BaseHandler", "get_response", "get_response_async"),
    "flask.app": _requests("Flask", "wsgi_app"),
    "starlette.applications": _requests("Starlette", "", "__call__"),
}
