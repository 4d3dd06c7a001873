"""An app whose variable is unset often falls back to SQLite, and its tests then pass there."""

from typing import Any

from hermetic import callsite, ledger
from hermetic.errors import HermeticError
from hermetic.hooks import around


def refuse(base: Any) -> None:
    @around(base.SQLiteDialect, "connect")
    def _(connect: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        raise ledger.record(
            HermeticError(
                "X_DB_NOT_POSTGRES",
                "SQLAlchemy was about to connect to SQLite, and not to the test database",
                'hand the app its address under [tool.hermetic.env], as ITS_VARIABLE = "{db.url}"; '
                "or if SQLite is meant, set allow_sqlite = true under [tool.hermetic]",
                at=callsite.calling_line(),
            )
        )
