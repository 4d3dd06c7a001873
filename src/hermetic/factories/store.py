"""Where factories run their statements: a connection of their own, unless an ORM lends one."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from hermetic.errors import HermeticError
from hermetic.postgres.address import Address
from hermetic.postgres.connection import ADMIN_SETTINGS, Connection, ConnectionLost, Rejected

# Triggers need the usual search path. The test's own open transaction may be what holds a lock.
_SETTINGS = {name: to for name, to in ADMIN_SETTINGS.items() if name != "search_path"}
_SETTINGS["lock_timeout"] = "10s"

Answer = tuple[Sequence[str], Sequence[Sequence[Any]]]


class Store(Protocol):
    def run(self, sql: str) -> Answer:
        """The names of the columns, and the rows. After `Rejected`, it is as if it had not run."""

    def transaction(self) -> AbstractContextManager[object]: ...


def literal(text: str | None) -> str:
    if text is None:
        return "null"
    if "\0" in text:
        raise HermeticError("X_TEST_FACTORY_INVALID", "Postgres stores no NUL in text", "remove it")
    quoted = text.replace("'", "''")
    return "E'" + quoted.replace("\\", "\\\\") + "'" if "\\" in text else f"'{quoted}'"


class OwnStore:
    def __init__(self, address: Address) -> None:
        self.address = address
        self._connection: Connection | None = None
        self._lock = threading.RLock()
        self._in_transaction = False

    def run(self, sql: str) -> Answer:
        with self._lock:
            if not self._in_transaction:
                return self._run(sql)
            self._run("savepoint hermetic")
            try:
                answer = self._run(sql)
            except Rejected:
                self._run("rollback to hermetic; release hermetic")
                raise
            self._run("release hermetic")
            return answer

    def _run(self, sql: str) -> Answer:
        try:
            if self._connection and not self._in_transaction and self._connection.hung_up:
                self.close()
            self._connection = self._connection or Connection(self.address, _SETTINGS)
            rows = self._connection.rows(sql)
        except Rejected:
            raise
        except ConnectionLost as error:
            self.close()
            cause = f"a factory cannot reach {self.address.server}: {error}"
            raise HermeticError("X_DB_SERVER_LOST", cause, "check that the server runs") from None
        except BaseException:  # Such as a timeout, which leaves the answer half read.
            self.close()
            raise
        return self._connection.columns, rows

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            if self._in_transaction:
                yield
                return
            self._run("begin")
            self._in_transaction = True
            try:
                yield
                self._run("commit")
            except BaseException:
                self.close()
                raise
            finally:
                self._in_transaction = False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
