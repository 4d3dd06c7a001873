"""Take each migration up, down and up again, oldest first, comparing the schema at each turn."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermetic import redact
from hermetic.errors import HermeticError
from hermetic.postgres import guard
from hermetic.postgres.cluster import Cluster
from hermetic.postgres.connection import Connection, identifier
from hermetic.verify.drift.report import Report, Trip, listed

Schema = Counter[tuple[str, str]]
"""Each object's kind and name, with its definition."""


@dataclass(frozen=True)
class Order:
    """What hermetic.verify.drift.scratch asks of a framework's script."""

    database: str
    part: str
    source: list[str]
    maintenance: str
    report: str
    doing: str
    folders: list[str]


@dataclass(frozen=True)
class Migration:
    name: str
    up: Callable[[], None]
    """May be called again, whenever the database is as it was before this migration."""
    down: Callable[[], None]
    trip: Trip | None
    """None for an installed package's. A fault that is known already spares the trip."""


def serve(check: Callable[[Order], Report]) -> None:
    order = Order(**json.loads(sys.argv[1]))
    sys.path[:0] = order.folders
    try:
        check(order).save(Path(order.report))
    except HermeticError as error:
        sys.exit(str(error))


def walk(
    order: Order, migrations: Sequence[Migration], disconnect: Callable[[int], None]
) -> list[Trip]:
    """Leaves the database migrated.

    A failed trip spoils the database. A spare copy then catches up from the last such failure, so
    no migration is replayed more than once. `disconnect` is called before each copy, with
    the number of migrations that the spare has.
    """
    spare_at, known = 0, None
    scratch = _Scratch(order, lambda: disconnect(spare_at))
    for number, migration in enumerate(migrations):
        Path(order.doing).write_text(f"the migration {migration.name}", errors="replace")
        if migration.trip is None or migration.trip.fault:
            migration.up()
            known = None
            continue
        before = scratch.schema() if known is None else known
        migration.up()
        known = scratch.schema()
        migration.trip.fault = _fault(migration, scratch, before, known)
        if migration.trip.fault:
            scratch.restore()
            for replayed in migrations[spare_at : number + 1]:
                replayed.up()
            spare_at, known = number + 1, None
            scratch.save()
    scratch.close()
    return [migration.trip for migration in migrations if migration.trip]


def _fault(migration: Migration, scratch: "_Scratch", before: Schema, after: Schema) -> str | None:
    turns = (("going down", migration.down, before), ("going up again", migration.up, after))
    for turn, move, expected in turns:
        try:
            move()
        except (Exception, SystemExit) as error:
            said = str(error).strip().partition("\n")[0][:300]
            return redact.text(f"{turn} raised {type(error).__name__}: {said}")
        if differences := _differences(expected, scratch.schema()):
            return redact.text(
                f"{turn} does not give the schema that was there:{listed(differences)}"
            )
    return None


def _differences(expected: Schema, found: Schema) -> list[str]:
    lost, left = sorted(expected - found), sorted(found - expected)
    was, now = dict(lost), dict(left)
    lines = [
        f"changed: {name} was {was[name]}, and is {what}"
        if name in was
        else f"left over: {name} {what}"
        for name, what in left
    ]
    return lines + [f"missing: {name} {what}" for name, what in lost if name not in now]


class _Scratch:
    def __init__(self, order: Order, disconnect: Callable[[], None]) -> None:
        address = guard.addresses()[order.database]
        self._name, self._spare = address.name, f"{address.name[:56]}_spare"
        self._disconnect = disconnect
        self._query = Path(__file__).with_name("schema.sql").read_text()
        self._cluster = Cluster(Connection(address.at(order.maintenance)))
        self._connection = Connection(address)
        self.save()

    def schema(self) -> Schema:
        # With a parameter it is prepared, and planning costs more than running.
        return Counter(map(tuple, json.loads(self._connection.value(self._query, 16384))))

    def save(self) -> None:
        self._copy(self._name, self._spare)
        self._roles = set(self._cluster.roles())

    def restore(self) -> None:
        self._copy(self._spare, self._name)
        for role in set(self._cluster.roles()) - self._roles:
            self._cluster.connection.rows(f"drop role {identifier(role)}")

    def close(self) -> None:
        self._cluster.drop(self._spare)
        self._connection.close()
        self._cluster.connection.close()

    def _copy(self, source: str, target: str) -> None:
        self._disconnect()
        self._connection.close()
        self._cluster.drop(target)
        self._cluster.end_sessions(source)
        self._cluster.clone(source, target)
        self._connection.reopen()
