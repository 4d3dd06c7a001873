"""The one place where each Python driver is patched on its way to sending a statement."""

from collections.abc import Callable
from functools import wraps
from typing import Any, AnyStr

from hermetic.hooks import set_on_native
from hermetic.postgres import guard, keywords

on_listen: list[Callable[[], None]] = []
"""Called by whoever is about to send a LISTEN."""


def sending_to(sql: AnyStr, database: Callable[[], str]) -> AnyStr:
    __tracebackhide__ = True
    if on_listen and sql[:40].lstrip()[:6].lower() in ("listen", b"listen"):
        for listener in on_listen:
            listener()
    followed = keywords.follow(sql)
    return followed if followed is sql or guard.has_clock(database()) else sql


def psycopg(module: Any) -> None:
    """Every kind of cursor, sync or async, sends by one of these."""

    def patch(cursor: Any, name: str) -> None:
        send = getattr(cursor, name)

        @wraps(send)
        def sending(self: Any, query: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            query.query = sending_to(query.query, lambda: self._conn.info.dbname)
            return send(self, query, *args, **keywords)

        setattr(cursor, name, sending)

    patch(module.cursor.BaseCursor, "_maybe_prepare_gen")
    patch(module.cursor.BaseCursor, "_execute_send")
    patch(module.client_cursor.ClientCursorMixin, "_execute_send")


def psycopg2(module: Any) -> None:
    def patch(name: str, parameter: str) -> None:
        send = getattr(cursor, name)

        @wraps(send)
        def sending(self: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if not args and parameter not in keywords:
                return send(self, **keywords)
            sql = args[0] if args else keywords.pop(parameter)
            if hasattr(sql, "as_string"):
                sql = sql.as_string(self)
            if isinstance(sql, str | bytes):
                sql = sending_to(sql, lambda: self.connection.info.dbname)  # type: ignore[type-var]
            return send(self, sql, *args[1:], **keywords)

        set_on_native(cursor, name, sending)

    cursor = module.extensions.cursor
    for name, parameter in (("execute", "query"), ("executemany", "query"), ("copy_expert", "sql")):
        patch(name, parameter)


def asyncpg(module: Any) -> None:
    def patch(name: str) -> None:
        send = getattr(module.Connection, name)

        @wraps(send)
        async def sending(self: Any, query: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if isinstance(query, str):
                query = sending_to(query, lambda: self._params.database)
            return await send(self, query, *args, **keywords)

        setattr(module.Connection, name, sending)

    for name in ("execute", "_get_statement", "copy_from_query"):
        patch(name)


def pg8000(module: Any) -> None:
    def patch(name: str) -> None:
        send = getattr(module.core.CoreConnection, name)

        @wraps(send)
        def sending(self: Any, statement: str, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if not getattr(self, "hermetic_own", False):
                statement = sending_to(statement, lambda: self.hermetic_database)
            return send(self, statement, *args, **keywords)

        setattr(module.core.CoreConnection, name, sending)

    for name in ("execute_simple", "execute_unnamed", "prepare_statement"):
        patch(name)
