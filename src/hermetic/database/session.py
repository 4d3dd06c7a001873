"""The connection behind db.sql()."""

import datetime
import itertools
import re
import threading
import uuid
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from hermetic import redact
from hermetic.database import statements
from hermetic.database.rows import Row
from hermetic.errors import HermeticError
from hermetic.postgres.address import Address
from hermetic.postgres.connection import Connection, ConnectionLost, Rejected

_MOST_PREPARED = 500
_MOST_PARAMETERS = 65535  # The protocol counts them in 16 bits.
_STALE_PLAN = "RevalidateCachedQuery"

# Other values go untyped, and Postgres reads them as whatever the statement needs.
_OIDS = {bool: 16, bytes: 17, float: 701, datetime.date: 1082, Decimal: 1700, uuid.UUID: 2950}
_INTEGER, _BIGINT, _TIMESTAMP, _TIMESTAMPTZ, _INTERVAL = 23, 20, 1114, 1184, 1186

_PLAIN = re.compile(r"\s*(select|insert|update|delete|merge|with|values|table)\b[^;]*;?\s*", re.I)
_STATEFUL = re.compile(r"set_config|advisory|\btemp(orary)?\b|pg_temp", re.I)


class Session:
    """Autocommit. Settings, locks and transactions last as long as the scope that made them."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._connection: Connection | None = None
        self._lock = threading.Lock()
        self.stateful = False

    def run(self, query: str, params: tuple[object, ...]) -> list[Row]:
        __tracebackhide__ = True
        sql, wanted, plain = _translate(query, bool(params))
        if wanted != len(params) or wanted > _MOST_PARAMETERS:
            cause = f"the statement has {wanted} %s and was given {len(params)} parameters"
            fix = f"pass one argument for each %s (at most {_MOST_PARAMETERS}); write %% for a %"
            raise HermeticError("X_DB_QUERY_FAILED", f"{cause}:\n{redact.statement(query)}", fix)
        sql = statements.sending_to(sql, lambda: self._address.name)
        with self._lock:
            try:
                return self._run(sql, params, plain=plain)
            except Rejected as error:
                failure = error
            except ConnectionLost as error:
                self.close()
                fix = "look for what ended the session or the server"
                raise HermeticError("X_DB_SERVER_LOST", f"db.sql: {error}", fix) from None
            except BaseException:  # Such as a timeout, which leaves the answer half read.
                self.close()
                raise
        raise HermeticError(
            "X_DB_QUERY_FAILED",
            f"{failure.message}\n{redact.statement(query.strip())[:2000]}",
            failure.hint or "correct the statement",
            meta={"sqlstate": failure.sqlstate, "constraint": failure.constraint},
        )

    def _run(self, sql: str, params: tuple[object, ...], *, plain: bool) -> list[Row]:
        if self._connection and not self.stateful and self._connection.hung_up:
            self._connection.reopen()
        self.stateful |= not plain
        connection = self._connection = self._connection or Connection(self._address, {})
        if not plain or connection.prepared > _MOST_PREPARED:
            connection.forget_prepared()
        types = tuple(map(_oid, params))
        try:
            rows = connection.rows(sql, *params, types=types)
        except Rejected as error:
            if error.routine != _STALE_PLAN:
                raise
            connection.forget_prepared()  # Another connection has altered the table.
            rows = connection.rows(sql, *params, types=types)
        positions = {name: position for position, name in enumerate(connection.columns)}
        return [Row(positions, values) for values in rows]

    def clear(self) -> None:
        """Drop the session's state, and wait until the server has."""
        with self._lock:
            if self._connection:
                with suppress(Rejected, ConnectionLost):
                    self._connection.rows("rollback")
                    self._connection.rows("discard all")
            self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self.stateful = None, False


@lru_cache(maxsize=_MOST_PREPARED)
def _translate(query: str, has_params: bool) -> tuple[str, int, bool]:
    """The statement with $n for %s, their number, and whether it leaves the session as it was."""
    plain = bool(_PLAIN.fullmatch(query)) and not _STATEFUL.search(query)
    if not has_params:
        return query, 0, plain
    numbers = itertools.count(1)
    sql = re.sub(r"%[s%]", lambda found: "%" if found[0] == "%%" else f"${next(numbers)}", query)
    return sql, next(numbers) - 1, plain


def _oid(value: Any) -> int:
    if type(value) is int:
        bits = value.bit_length()
        return _INTEGER if bits < 32 else _BIGINT if bits < 64 else _OIDS[Decimal]
    if isinstance(value, datetime.datetime):
        return _TIMESTAMPTZ if value.tzinfo else _TIMESTAMP
    return _INTERVAL if isinstance(value, datetime.timedelta) else _OIDS.get(type(value), 0)
