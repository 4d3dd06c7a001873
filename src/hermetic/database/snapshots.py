"""The schemas to go back to: the template, and a copy after each scope that changed it."""

import itertools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO

from hermetic.postgres import dumps
from hermetic.postgres.cluster import Traits
from hermetic.postgres.host import Host
from hermetic.scope import Scope


@dataclass(eq=False)
class Snapshot:
    owner: Scope | None
    epoch: int
    """The last epoch that it holds."""
    database: str | None = None
    """What to clone. A dump is loaded only once something has to go back to it."""
    dump: IO[bytes] | None = None
    traits: Traits | None = None
    journal: IO[bytes] | None = None
    names: dict[int, str] = field(default_factory=dict)
    """Its relations, by the OIDs that they had when it was taken."""
    extensions: list[list[str]] = field(default_factory=list)
    """Each with its owner, which a dump leaves out."""
    origins: dict[int, int] = field(default_factory=dict)
    """For those of them that had been renumbered by then, the OID that each first had."""
    oids: dict[int, int] = field(default_factory=dict)
    """From each relation's first OID to its OID in `database`."""


class Snapshots:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._serial = itertools.count(1)
        self.all = [Snapshot(None, 0, host.template)]

    def take(self, owner: Scope, epoch: int) -> Snapshot:
        self._revive()
        traits = self._host.cluster.traits(self._host.admin.name)
        file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `discard`)
        self.all.append(snapshot := Snapshot(owner, epoch, dump=file, traits=traits))
        dumps.dump(self._host, file)
        return snapshot

    def of(self, scope: Scope) -> list[Snapshot]:
        return [snapshot for snapshot in self.all if snapshot.owner is scope]

    def above(self, scope: Scope) -> list[Snapshot]:
        """Other scopes' snapshots that have this one's schema changes in them."""
        own = self.of(scope)
        later = self.all[self.all.index(own[0]) :] if own else []
        return [snapshot for snapshot in later if snapshot.owner is not scope]

    def without(self, scope: Scope) -> Snapshot:
        return next(snapshot for snapshot in reversed(self.all) if snapshot.owner is not scope)

    def hand_over(self, scope: Scope, heir: Scope) -> None:
        for snapshot in self.of(scope):
            snapshot.owner = heir

    def clone(self, snapshot: Snapshot, furnish: Callable[[Snapshot, str], None] | None) -> None:
        """Replace the working database. `furnish` completes a dump that was just loaded."""
        self._revive()
        if snapshot.database is None:
            assert snapshot.dump is not None
            assert snapshot.traits is not None
            name = f"{self._host.admin.name}_{next(self._serial)}"
            dumps.load(self._host, name, snapshot.traits, snapshot.dump)
            if furnish:
                furnish(snapshot, name)
            self._host.cluster.close_to_connections(name)
            snapshot.database = name
        self._host.reclone(snapshot.database)

    def discard(self, snapshots: list[Snapshot]) -> None:
        for snapshot in snapshots:
            self.all.remove(snapshot)
            _close(snapshot)
            if snapshot.database:
                self._host.cluster.drop(snapshot.database)

    def _revive(self) -> None:
        connection = self._host.cluster.connection
        if connection.hung_up:
            connection.address = self._host.admin.at(connection.address.name)
            connection.reopen()

    def close(self) -> None:
        for snapshot in self.all:
            _close(snapshot)


def _close(snapshot: Snapshot) -> None:
    for file in (snapshot.dump, snapshot.journal):
        if file:
            file.close()
