"""Install a database's clock and random stream, and set them."""

import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermetic.determinism.shared import FROZEN, dial
from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from hermetic.postgres.connection import Connection
    from hermetic.postgres.host import Host

FILE = "hermetic_clock"
DRAW_LOCK = 0x68726D75

_CLOCK = "'information_schema._hermetic_clock'"
_DRAWS = "'information_schema._hermetic_draws'"
_SET_CLOCK = f"select setval({_CLOCK}, {{}})"
_SET_BOTH = (
    f"select pg_sequence_last_value({_DRAWS}), setval({_DRAWS}, {{1}}), setval({_CLOCK}, {{0}})"
)
_PROBE = """
    select array[now(), transaction_timestamp(), statement_timestamp(), clock_timestamp(),
        "current_timestamp"()] = array_fill('epoch'::timestamptz, '{5}')
"""
_UNAVAILABLE_FIX = 'set clock = "real" under [tool.hermetic], or unset TEST_DATABASE_URL'


@cache
def source() -> str:
    return Path(__file__).with_name("dials.sql").read_text()


def install(connection: "Connection") -> None:
    """Unless it came with the template."""
    if connection.value(f"select to_regclass({_CLOCK})") is None:
        sql = source().replace("{file}", FILE).replace("{frozen}", str(FROZEN))
        connection.rows(sql.replace("{draw_lock}", str(DRAW_LOCK)))


def set_both(connection: "Connection", clock: int, draws: int) -> None:
    connection.rows(_SET_BOTH.format(clock, draws))


def unavailable(why: str) -> HermeticError:
    cause = f"Postgres would keep real time beside Python's test clock: {why}"
    return HermeticError("X_CLOCK_UNAVAILABLE", cause, _UNAVAILABLE_FIX)


class Dials:
    """On a connection of its own, since any thread may move the clock, even amid a reset."""

    def __init__(self, host: "Host") -> None:
        from hermetic.postgres.connection import Connection

        self._host = host
        self._connection = Connection(host.admin)
        self._lock = threading.Lock()
        self._draws = 0
        self._sent: str | None = None
        self._connection.rows(_SET_CLOCK.format(dial(FROZEN, 0)))
        if not self._connection.value(_PROBE):
            self.close()
            raise unavailable("now() does not follow the clock on this server")
        self._connection.rows(_SET_CLOCK.format(host.dial))

    def set(self, dial: int, draws: int | None = None) -> int | None:
        if draws is None and dial == self._host.dial:
            return None
        with self._lock:
            if dial != self._host.dial:
                self._host.set_dial(dial)
            if draws is None:
                self._run(_SET_CLOCK.format(dial))
                return None
            self._draws = draws
            before = self._run(_SET_BOTH.format(dial, draws))
            return None if before is None else int(before)

    def expect(self, draws: int) -> None:
        """Begin the `set` that is likely to come next, so that the test need not wait for it."""
        from hermetic.postgres.connection import ConnectionLost

        with self._lock, suppress(ConnectionLost):
            self._connection.send(sql := _SET_BOTH.format(self._host.dial, draws))
            self._sent = sql

    def after_new_schema(self) -> None:
        """A new clone has lost its place in the stream, so go on from far beyond it."""
        self.set(self._host.dial, self._draws + (1 << 33))

    def _run(self, sql: str) -> Any:
        from hermetic.postgres.connection import ConnectionLost, Rejected

        sent, self._sent = self._sent, None
        try:
            return self._connection.receive() if sql == sent else self._connection.value(sql)
        except (ConnectionLost, Rejected):  # A new clone, or a test that ended all other sessions.
            with self._host.coded_errors("X_DB_SERVER_LOST", "the test server stopped answering"):
                self._connection.reopen()
                return self._connection.value(sql)

    def close(self) -> None:
        self._connection.close()
