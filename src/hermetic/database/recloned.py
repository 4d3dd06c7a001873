"""Put a database back by cloning it again: slow, but it needs no superuser."""

import hashlib
import os
import re
from collections.abc import Callable

from hermetic.database.changes import Change
from hermetic.database.isolation import Isolation
from hermetic.database.locks import Locks
from hermetic.database.snapshots import Snapshot
from hermetic.errors import HermeticError
from hermetic.postgres.connection import ADMIN_SETTINGS, Connection
from hermetic.postgres.dumps import LOCK_WAIT
from hermetic.postgres.host import Host
from hermetic.scope import Scope

_RANDOM_LINE = re.compile(rb"\\(un)?restrict ")
_FORCED = "select oid::regclass::text from pg_class where relforcerowsecurity order by 1"


class Recloned(Isolation):
    """Nothing says what changed, so each boundary takes a dump and compares it with the last."""

    def __init__(self, host: Host, on_new_schema: Callable[[], None]) -> None:
        super().__init__(host, on_new_schema)
        self._locks = Locks()
        template = self._snapshots.all[0]
        first = self._take(Scope("the template", "run"))
        self._digests = {template: _digest(first)}
        self._snapshots.discard([first])

    def _take(self, scope: Scope) -> Snapshot:
        """pg_dump refuses a table whose forced row security applies to it, so lift that for it."""
        with Connection(self.host.admin, {**ADMIN_SETTINGS, "lock_timeout": LOCK_WAIT}) as admin:
            self._locks.assign(admin, scope)
            forced = [] if self.host.cluster.superuser else admin.column(_FORCED)
            if not forced:
                return self._snapshots.take(scope, 0)
            admin.rows(_row_security(forced, "no force"))
            try:
                snapshot = self._snapshots.take(scope, 0)
            finally:
                admin.rows(_row_security(forced, "force"))
        assert snapshot.dump is not None
        snapshot.dump.seek(0, os.SEEK_END)
        snapshot.dump.write(_row_security(forced, "force").encode())
        return snapshot

    def settle(self, scope: Scope, *, lasting: bool = False) -> None:
        previous = self._snapshots.all[-1]
        snapshot = self._take(scope)
        self._digests[snapshot] = _digest(snapshot)
        if self._digests[snapshot] == self._digests[previous]:
            self._discard([snapshot])
        elif previous.owner is scope:
            self._discard([previous])

    def undo(self, scope: Scope) -> list[HermeticError]:
        errors = self.end_sessions(scope)
        if later := [snapshot.owner for snapshot in self._snapshots.above(scope) if snapshot.owner]:
            self.settle(scope)
            why = 'under isolation = "clone" their changes cannot be told apart'
            return [*errors, self._conflict(scope, later, why)]
        if self._locks.any_held:  # They end with the database, and must not do so unannounced.
            with Connection(self.host.admin) as connection:
                errors += self._locks.end_all(connection, scope)
        self._snapshots.clone(self._snapshots.without(scope), None)
        self._discard(self._snapshots.of(scope))
        self._on_new_schema()
        return errors

    def hand_over(self, scope: Scope, heir: Scope) -> None:
        super().hand_over(scope, heir)
        self._locks.hand_over(scope, heir)
        newest = self._snapshots.all[-2:]
        if len(newest) == 2 and newest[0].owner is newest[1].owner:
            self._discard(newest[:1])

    def _discard(self, snapshots: list[Snapshot]) -> None:
        self._snapshots.discard(snapshots)
        for snapshot in snapshots:
            del self._digests[snapshot]

    def end_sessions(self, scope: Scope) -> list[HermeticError]:
        with Connection(self.host.admin) as connection:
            return self._locks.end(connection, scope)

    def changes(self, scope: Scope, limit: int | None = None) -> list[Change]:
        raise HermeticError(
            "X_TEST_FIXTURE_UNAVAILABLE",
            'row changes come from the journal, which isolation = "clone" goes without',
            f"remove `isolation` from {self.host.database.table}",
        )


def _row_security(tables: list[str], how: str) -> str:
    return "".join(f"alter table {table} {how} row level security;\n" for table in tables)


def _digest(snapshot: Snapshot) -> bytes:
    assert snapshot.dump is not None
    snapshot.dump.seek(0)
    digest = hashlib.sha256(repr(snapshot.traits).encode())
    for line in snapshot.dump:
        if not _RANDOM_LINE.match(line):
            digest.update(line)
    return digest.digest()
