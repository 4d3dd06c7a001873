"""Keep Django's connections open from test to test, for as long as that is safe."""

from typing import Any

from hermetic.hooks import around

_PLAIN = frozenset(("sele", "inse", "upda", "dele", "save", "rele", "roll", "with", "(sel"))
_LASTING = ("set_config", "advisory", " temp", "pg_temp")
_OPENED_IN, _STATEFUL = "_hermetic_generation", "_hermetic_stateful"

_generation = 0


def expire() -> None:
    global _generation
    _generation += 1


def install(base: Any) -> None:
    @around(base.BaseDatabaseWrapper, "connect")
    def _(connect: Any, self: Any) -> None:
        __tracebackhide__ = True
        vars(self).update({_OPENED_IN: _generation, _STATEFUL: False})
        connect(self)

    @around(base.BaseDatabaseWrapper, "close_if_health_check_failed")
    def _(check: Any, self: Any) -> None:
        """Django calls this before each cursor and transaction."""
        stale = vars(self).get(_OPENED_IN, _generation) != _generation
        if stale and self.vendor == "postgresql" and not self.in_atomic_block:
            self.close()
        check(self)

    @around(base.utils.CursorWrapper, "_execute")
    def _(execute: Any, self: Any, sql: Any, *rest: Any) -> Any:
        __tracebackhide__ = True
        text = sql.lower() if isinstance(sql, str) else ""
        if text[:4] not in _PLAIN or any(map(text.__contains__, _LASTING)):
            vars(self.db)[_STATEFUL] = True
        return execute(self, sql, *rest)


def tidy(connection: Any) -> None:
    """Close one that may hold a setting, a temporary table, a lock or a transaction."""
    if connection.connection is None:
        return
    in_transaction = connection.in_atomic_block or not connection.autocommit
    if in_transaction or connection.errors_occurred or vars(connection).get(_STATEFUL):
        connection.close()
        connection.in_atomic_block = connection.closed_in_transaction = False
        connection.connection = None
