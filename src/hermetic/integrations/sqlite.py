"""An app whose variable is unset often falls back to SQLite, and its tests then pass there."""

import sys
from typing import Any

from hermetic import callsite, ledger
from hermetic.errors import HermeticError
from hermetic.hooks import around


def refuse_sqlalchemy(base: Any) -> None:
    @around(base.SQLiteDialect, "connect")
    def _(connect: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        raise _refusal("SQLAlchemy")


def refuse_the_project(sqlite3: Any) -> None:
    """Libraries keep their own records in SQLite."""

    @around(sqlite3, "connect")
    def _(connect: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if callsite.is_library(sys._getframe(2).f_code.co_filename):
            return connect(*args, **keywords)
        raise _refusal("the app")


def _refusal(who: str) -> HermeticError:
    return ledger.record(
        HermeticError(
            "X_DB_NOT_POSTGRES",
            f"{who} was about to connect to SQLite, and not to the test database",
            'hand the app its address under [tool.hermetic.env], as ITS_VARIABLE = "{db.url}"; '
            "or if SQLite is meant, set allow_sqlite = true under [tool.hermetic]",
            at=callsite.calling_line(),
        )
    )
