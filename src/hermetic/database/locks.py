"""Which scope each open write and lock belongs to, and ending those that outlive it."""

import time
from typing import NamedTuple

from hermetic import redact
from hermetic.errors import HermeticError
from hermetic.postgres.cluster import MARK
from hermetic.postgres.connection import Connection
from hermetic.postgres.dials import DRAW_LOCK
from hermetic.scope import Scope

# A connection that was just closed, or a thread in mid-statement, lets go by itself.
GRACE_SECONDS = 0.25

# A transaction with no id has written nothing, so its weak locks are a reader's. Sequences stay
# locked after a rollback to a savepoint, and so say nothing of what is still uncommitted.
_HELD = f"""
    select l.pid,
        concat_ws(' ', l.pid, l.locktype, l.relation, l.classid, l.objid, l.objsubid, l.mode,
            case when l.locktype <> 'advisory' then l.virtualtransaction end),
        l.locktype = 'advisory' and l.classid <> {MARK},
        a.query
    from pg_locks l join pg_stat_activity a using (pid)
    where l.database = a.datid and a.datname = current_database() and l.pid <> pg_backend_pid()
      and a.backend_type = 'client backend' and l.mode not in ('AccessShareLock', 'SIReadLock')
      and l.classid is distinct from {DRAW_LOCK}
      and not (l.locktype = 'relation' and l.mode in ('RowShareLock', 'RowExclusiveLock') and (
          a.backend_xid is null or exists (select from pg_sequence where seqrelid = l.relation)))
      and not exists (select from pg_class where oid = l.relation and relpersistence = 't')
"""


class _Lock(NamedTuple):
    pid: int
    key: str
    advisory: bool
    statement: str


class Locks:
    def __init__(self) -> None:
        self._owners: dict[str, Scope] = {}

    @property
    def any_held(self) -> bool:
        return bool(self._owners)

    def forget(self) -> None:
        self._owners = {}

    def assign(self, connection: Connection, scope: Scope) -> list[_Lock]:
        """Give `scope` every lock that has no owner yet."""
        held = _held(connection)
        self._owners = {lock.key: self._owners.get(lock.key, scope) for lock in held}
        return held

    def hand_over(self, scope: Scope, heir: Scope) -> None:
        self._owners = {key: heir if by is scope else by for key, by in self._owners.items()}

    def end(self, connection: Connection, scope: Scope) -> list[HermeticError]:
        """End the sessions that still hold something of `scope`'s."""
        held = self.assign(connection, scope)
        left = [lock for lock in held if self._owners[lock.key] is scope]
        return self._end(connection, left, f"{scope.label} left")

    def end_all(self, connection: Connection, scope: Scope) -> list[HermeticError]:
        """For when a wider scope's lock stands in the way of undoing `scope`."""
        blame = f"what {scope.label} wrote could not be undone, since a wider fixture held"
        return self._end(connection, _held(connection), blame)

    def _end(self, connection: Connection, locks: list[_Lock], blame: str) -> list[HermeticError]:
        keys = {lock.key for lock in locks}
        deadline, pause = time.monotonic() + GRACE_SECONDS, 0.001
        while locks and time.monotonic() < deadline:
            _pause(connection, pause)
            pause = min(pause * 2, 0.02)
            locks = [lock for lock in _held(connection) if lock.key in keys]
        self._owners = {key: by for key, by in self._owners.items() if key not in keys}
        # Of a session's locks, name an advisory one if it has any.
        sessions = {lock.pid: lock for lock in sorted(locks, key=lambda lock: lock.advisory)}
        for pid in sessions:
            connection.rows("select pg_terminate_backend($1)", pid)
        alive = "select from pg_stat_activity where pid = any($1)"
        while (
            sessions and connection.rows(alive, list(sessions)) and time.monotonic() < deadline + 5
        ):
            _pause(connection, 0.001)
        return [_leak(lock, blame) for lock in sessions.values()]


def _held(connection: Connection) -> list[_Lock]:
    return [_Lock(*row) for row in connection.rows(f"{_HELD} and $1", True)]


def _pause(connection: Connection, seconds: float) -> None:
    """On the server, since suites replace time.sleep."""
    connection.rows("select pg_sleep($1)", seconds)


def _leak(lock: _Lock, blame: str) -> HermeticError:
    what, fix = (
        "an open transaction with writes or locks",
        (
            "commit or roll back before the end, as `with connection:` does; in a wider fixture's "
            "transaction, roll back to a savepoint"
        ),
    )
    if lock.advisory:
        what, fix = (
            "an advisory lock",
            "release it with pg_advisory_unlock, or close its connection",
        )
    statement = redact.statement(lock.statement.strip())
    cause = f"{blame} {what}, so its session was ended. Its last statement:\n{statement}"
    return HermeticError("X_DB_LOCK_LEAK", cause, fix)
