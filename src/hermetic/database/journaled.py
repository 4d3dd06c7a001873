"""Put a database back from its journal, and from a clone only when the schema calls for it."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from decimal import Decimal
from functools import partial
from typing import IO, TypeVar

from hermetic.database import changes, install
from hermetic.database.isolation import Isolation
from hermetic.database.journal import Journal
from hermetic.database.locks import Locks
from hermetic.database.snapshots import Snapshot
from hermetic.errors import HermeticError
from hermetic.postgres.connection import ConnectionLost, Rejected
from hermetic.postgres.host import Host
from hermetic.scope import Scope

_T = TypeVar("_T")

_LOCK_TIMEOUT = "55P03"
_SESSION_ENDED = "57P01"
_EXTENSIONS = "select extname::text, pg_get_userbyid(extowner)::text from pg_extension"
_GIVE_EXTENSION = """
    update pg_extension set extowner = r.oid from pg_roles r where extname = $1 and rolname = $2
"""


class Journaled(Isolation):
    def __init__(self, host: Host, on_new_schema: Callable[[], None]) -> None:
        super().__init__(host, on_new_schema)
        self._journal = Journal(host.admin)
        self._locks = Locks()
        self._epoch = 1
        self._epochs: defaultdict[Scope, list[int]] = defaultdict(list)
        self._schema_moves: defaultdict[Scope, Decimal] = defaultdict(Decimal)
        self._oids: dict[int, int] = {}
        self._undoing: Scope | None = None
        self._journal.open(self._epoch)

    def settle(self, scope: Scope, *, lasting: bool = False) -> None:
        outcome = self._attempt(self._journal.turn, self._epoch)
        if outcome == "quiet":
            self._locks.forget()
            return
        ending = self._advance(scope)
        if outcome == "rows":
            self._locks.forget()
        else:
            self._locks.assign(self._journal.connection, scope)
            self._journal.begin_epoch(self._epoch, flagged=self._locks.any_held)
        new_schema = self._journal.schema_changed(ending)
        if new_schema:
            self._schema_moves[scope] += self._journal.accept_schema(ending)
        changed = self._journal.settle(ending, with_order=not lasting)
        if new_schema:
            self._snapshot(scope)
        elif not changed and not self._locks.any_held:
            # With nothing to undo here, the scope does not count as older than those it lets in.
            self._epochs[scope].pop()
            if not self._epochs[scope]:
                del self._epochs[scope]

    def undo(self, scope: Scope) -> list[HermeticError]:
        if scope not in self._epochs:
            outcome = self._attempt(self._journal.leave, self._epoch)
            if outcome in ("quiet", "rows"):
                self._locks.forget()
                self._undoing = scope if outcome == "rows" else None
                return []
        return self._undo_carefully(scope)

    def wait(self) -> list[HermeticError]:
        scope, self._undoing = self._undoing, None
        if scope is None:
            return []
        if not self._attempt(self._journal.finish):
            return self._undo_carefully(scope)
        self._epoch += 1
        self._journal.vacuum_if_due()
        return []

    def _attempt(self, call: Callable[..., _T], *arguments: object) -> _T | None:
        """Try the quick path. Whatever stops it, the careful path can start from here."""
        try:
            return call(*arguments)
        except Rejected as error:
            if error.sqlstate == _SESSION_ENDED:
                self._journal.reconnect()
        except ConnectionLost:  # A test may have ended every session but its own.
            self._journal.reconnect()
        return None

    def _advance(self, scope: Scope) -> int:
        self._epochs[scope].append(self._epoch)
        self._epoch += 1
        return self._epoch - 1

    def _undo_carefully(self, scope: Scope) -> list[HermeticError]:
        errors = self._undo_by_any_means(scope)
        self._epochs.pop(scope, None)
        self._schema_moves.pop(scope, None)
        self._journal.vacuum_if_due()
        return errors

    def _undo_by_any_means(self, scope: Scope) -> list[HermeticError]:
        ending = self._advance(scope)
        self._attempt(partial(self._journal.begin_epoch, self._epoch, flagged=True))
        errors = self._locks.end(self._journal.connection, scope)
        self._journal.begin_epoch(self._epoch, flagged=self._locks.any_held)
        first = self._epochs[scope][0]
        later = [s for s, epochs in self._epochs.items() if s is not scope and epochs[-1] > first]
        new_schema = bool(self._snapshots.of(scope)) or self._journal.schema_changed(ending)
        failure = self._undo_in_place(scope, beneath=bool(later), new_schema=new_schema)
        if failure and failure.sqlstate == _LOCK_TIMEOUT and not new_schema:
            errors += self._locks.end_all(self._journal.connection, scope)
            failure = self._undo_in_place(scope, beneath=bool(later), new_schema=False)
        if failure is None:
            if new_schema:
                self._after_dropping(scope)
            return errors
        if later and (not new_schema or self._snapshots.above(scope)):
            self._keep(scope, ending)
            return [*errors, self._conflict(scope, later, failure)]
        return errors + self._undo_by_cloning(scope, ending, later)

    def _undo_in_place(self, scope: Scope, *, beneath: bool, new_schema: bool) -> Rejected | None:
        schema = self._schema_moves.get(scope, Decimal()) if new_schema else None
        methods = ["gently"] if self._locks.any_held else [] if new_schema else ["place"]
        for method in (*methods, "content"):
            try:
                self._journal.undo(self._epochs[scope], method, beneath=beneath, schema=schema)
            except Rejected as error:
                failure = error
                if error.sqlstate == _LOCK_TIMEOUT:
                    break
            else:
                return None
        return failure

    def _after_dropping(self, scope: Scope) -> None:
        above = self._snapshots.above(scope)
        self._snapshots.discard(self._snapshots.of(scope) + above[-1:])
        if above and above[-1].owner:
            self._snapshot(above[-1].owner)
        self._on_new_schema()

    def _keep(self, scope: Scope, ending: int) -> None:
        """Settle an epoch that turned out to be impossible to undo."""
        if self._journal.schema_changed(ending):
            self._schema_moves[scope] += self._journal.accept_schema(ending)
            self._snapshot(scope)
        self._journal.settle(ending, with_order=True)

    def _undo_by_cloning(
        self, scope: Scope, ending: int, later: list[Scope]
    ) -> list[HermeticError]:
        with ExitStack() as files:

            def export(without: list[int]) -> list[IO[bytes]]:
                return [files.enter_context(f) for f in self._journal.export(without=without)]

            if later:
                self._keep(scope, ending)  # In case the later scopes cannot do without it.
            everything, oids = export([]) if later else [], self._oids
            try:
                survivors = export(self._epochs[scope])
                self._clone(self._snapshots.without(scope), survivors, oids, beneath=bool(later))
            except Rejected as error:
                if not later:
                    raise
                self._clone(self._snapshots.all[-1], everything, oids, beneath=False)
                return [self._conflict(scope, later, error)]
        self._snapshots.discard(self._snapshots.of(scope))
        return []

    def _clone(
        self, snapshot: Snapshot, records: list[IO[bytes]], oids: dict[int, int], *, beneath: bool
    ) -> None:
        """Start over from a snapshot, and bring it up to records whose relations have `oids`."""
        self._journal.close()
        self._snapshots.clone(snapshot, self._furnish)
        self._locks.forget()
        self._oids = snapshot.oids
        self._journal.reconnect()
        self._journal.open(self._epoch)
        self._on_new_schema()
        pairs = (
            (oids.get(first, first), self._oids.get(first, first)) for first in oids | self._oids
        )
        renumbered = {old: new for old, new in pairs if old != new}
        self._journal.replay(records, renumbered, snapshot.epoch, beneath=beneath)

    def _snapshot(self, scope: Scope) -> None:
        snapshot = self._snapshots.take(scope, self._epoch - 1)
        snapshot.journal = self._journal.export_for_dump()
        snapshot.names = self._journal.names()
        snapshot.extensions = self._journal.connection.rows(_EXTENSIONS)
        snapshot.origins = {now: first for first, now in self._oids.items()}

    def _furnish(self, snapshot: Snapshot, database: str) -> None:
        admin = self.host.admin.at(database)
        install.install(admin)
        with closing(Journal(admin)) as journal:
            by_name = {name: oid for oid, name in journal.names().items()}
            new = {oid: by_name[name] for oid, name in snapshot.names.items() if name in by_name}
            assert snapshot.journal is not None
            journal.load([snapshot.journal], new)
            for extension in snapshot.extensions:
                journal.connection.rows(_GIVE_EXTENSION, *extension)
            journal.accept_schema(0)
        snapshot.oids = {snapshot.origins.get(oid, oid): now for oid, now in new.items()}

    def hand_over(self, scope: Scope, heir: Scope) -> None:
        super().hand_over(scope, heir)
        self._locks.hand_over(scope, heir)
        if scope in self._epochs:
            self._epochs[heir] += self._epochs.pop(scope)
            self._epochs[heir].sort()
        if scope in self._schema_moves:
            self._schema_moves[heir] += self._schema_moves.pop(scope)

    def end_sessions(self, scope: Scope) -> list[HermeticError]:
        return self._locks.end(self._journal.connection, scope)

    def changes(self, scope: Scope, limit: int | None = None) -> list[changes.Change]:
        epochs = [*self._epochs.get(scope, ()), self._epoch]
        return changes.read(self._journal.connection, epochs, limit)

    def close(self) -> None:
        super().close()
        self._journal.close()
