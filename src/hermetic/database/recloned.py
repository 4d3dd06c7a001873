"""Put a database back by cloning it again: slow, but it needs no superuser."""

import hashlib
import re
from collections.abc import Callable

from hermetic.database.changes import Change
from hermetic.database.isolation import Isolation
from hermetic.database.locks import Locks
from hermetic.database.scope import Scope
from hermetic.database.snapshots import Snapshot
from hermetic.errors import HermeticError
from hermetic.postgres.connection import Connection
from hermetic.postgres.host import Host

_RANDOM_LINE = re.compile(rb"\\(un)?restrict ")


class Recloned(Isolation):
    """Nothing says what changed, so each boundary takes a dump and compares it with the last."""

    def __init__(self, host: Host, on_new_schema: Callable[[], None]) -> None:
        super().__init__(host, on_new_schema)
        template = self._snapshots.all[0]
        first = self._snapshots.take(Scope("the template", "run"), 0)
        self._digests = {template: _digest(first)}
        self._snapshots.discard([first])

    def settle(self, scope: Scope, *, lasting: bool = False) -> None:
        previous = self._snapshots.all[-1]
        snapshot = self._snapshots.take(scope, 0)
        self._digests[snapshot] = _digest(snapshot)
        if self._digests[snapshot] == self._digests[previous]:
            self._discard([snapshot])
        elif previous.owner is scope:
            self._discard([previous])

    def undo(self, scope: Scope) -> list[HermeticError]:
        errors = self.end_sessions(scope) if scope.width == "test" else []
        if later := [snapshot.owner for snapshot in self._snapshots.above(scope) if snapshot.owner]:
            self.settle(scope)
            why = 'under isolation = "clone" their changes cannot be told apart'
            return [*errors, self._conflict(scope, later, why)]
        self._snapshots.clone(self._snapshots.without(scope), None)
        self._discard(self._snapshots.of(scope))
        self._on_new_schema()
        return errors

    def hand_over(self, scope: Scope, heir: Scope) -> None:
        super().hand_over(scope, heir)
        newest = self._snapshots.all[-2:]
        if len(newest) == 2 and newest[0].owner is newest[1].owner:
            self._discard(newest[:1])

    def _discard(self, snapshots: list[Snapshot]) -> None:
        self._snapshots.discard(snapshots)
        for snapshot in snapshots:
            del self._digests[snapshot]

    def end_sessions(self, scope: Scope) -> list[HermeticError]:
        with Connection(self.host.admin) as connection:
            return Locks().end(connection, scope)

    def changes(self, scope: Scope, limit: int | None = None) -> list[Change]:
        raise HermeticError(
            "X_TEST_FIXTURE_UNAVAILABLE",
            'row changes come from the journal, which isolation = "clone" goes without',
            f"remove `isolation` from {self.host.database.table}",
        )


def _digest(snapshot: Snapshot) -> bytes:
    assert snapshot.dump is not None
    snapshot.dump.seek(0)
    digest = hashlib.sha256(repr(snapshot.traits).encode())
    for line in snapshot.dump:
        if not _RANDOM_LINE.match(line):
            digest.update(line)
    return digest.digest()
