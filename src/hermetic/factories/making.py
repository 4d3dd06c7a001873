"""The steps that every kind of factory takes: plan, then write or only read the plan."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from hermetic.config import PRIMARY
from hermetic.database import observer
from hermetic.database.catalog import Column, Table
from hermetic.database.rows import Record
from hermetic.determinism.randomness import derive
from hermetic.errors import HermeticError
from hermetic.factories import counters, models, overrides, source, values
from hermetic.factories.drawing import Drawer
from hermetic.factories.nodes import Node, origin
from hermetic.factories.planning import Ancestors
from hermetic.factories.rules import unsatisfied
from hermetic.factories.store import literal
from hermetic.factories.writing import Writer
from hermetic.postgres.connection import Rejected

MOST_ROWS = 1_000_000


@dataclass
class Seeding:
    """A named seed that is running. Its rows' keys come from labels, so a replay finds them."""

    name: str
    label: str | None = None
    taken: dict[Any, Node] = field(default_factory=dict)

    def key(self, table: Table, column: Column, label: object) -> str | None:
        number = derive(self.name, table.name, column.name, label)
        if limit := values.largest(column.type):  # Far above the sequence, and exact in JavaScript.
            half = min(limit, 2**53) // 2
            return str(half + number % half)
        if column.type.name == "uuid":
            return values.uuid(number, "")
        return None


_seedings: list[Seeding] = []


@contextmanager
def seeding(name: str) -> Iterator[Seeding]:
    _seedings.append(Seeding(name))
    try:
        with counters.restarted():
            yield _seedings[-1]
    finally:
        _seedings.pop()


def checked_count(count: object, what: str = "the number of rows") -> int:
    if type(count) is not int or not 0 <= count <= MOST_ROWS:
        cause = f"{what} must be a whole number from 0 to {MOST_ROWS:,}, not {count!r:.40}"
        raise HermeticError("X_TEST_FACTORY_INVALID", cause, "give such a number")
    return count


class Making:
    """One call's work on one table or model."""

    def __init__(self, target: Any, database: str = PRIMARY) -> None:
        self._model = None
        if not isinstance(target, str):
            self._model = next(filter(None, (orm.model(target) for orm in models.orms())), None)
            if self._model is None:
                cause = f"{target!r:.80} is no table's name, and no Django or SQLAlchemy model"
                raise HermeticError(
                    "X_TEST_FACTORY_INVALID", cause, 'write factory.create("orders")'
                )
            target = self._model.table
            database = self._model.database if database == PRIMARY else database
        self._name, self.source = target, source.of(database)

    @property
    def table(self) -> Table:
        return self.source.table(self._name)

    def plan(
        self, given: Mapping[str, Any], count: int = 1, ancestors: Ancestors | None = None
    ) -> list[Node]:
        table, self._store = self.table, self.source.store
        seeding = _seedings[-1] if _seedings else None
        rules = partial(self.source.rules, self._model)
        drawer = Drawer(rules, counters.current, seeding.name if seeding else self.source.seed)
        self._planner = self.source.planner(drawer, self._store)
        if seeding:
            drawer.taken, self._planner.name = seeding.taken, partial(self._name_row, seeding)
        given = self._model.columns(given) if self._model else given
        with observer.own():
            return [
                self._planner.plan(table, given, {} if ancestors is None else ancestors)
                for _ in range(count)
            ]

    def adopt(self, given: Mapping[str, Any], ancestors: Ancestors) -> None:
        """Note the parents that these values name, and theirs."""
        self.plan({}, 0)
        columns, _ = overrides.read(
            self.table, self._model.columns(given) if self._model else given
        )
        with observer.own():
            self._planner.adopt(Node(self.table, columns), ancestors, set(self.table.ancestors))

    def _name_row(self, seeding: Seeding, node: Node) -> None:
        table, label = node.table, None
        if table is self.table:
            label, seeding.label = seeding.label, None
        ordinal = label or counters.advance(counters.current, ("label", table.name))
        for name in table.primary:
            column = table.columns[name]
            free = name not in table.referring and not self.source.rules(None, table).is_scarce(
                column
            )
            if name not in node.given and free and (key := seeding.key(table, column, ordinal)):
                node.given[name] = key
            elif column.default:  # It would differ in a replay.
                node.forced |= {name}

    def write(self, without: Node | None = None) -> None:
        if without:
            self._planner.nodes.remove(without)
        with observer.own():
            Writer(self._store, self._planner.drawer, replay=bool(_seedings)).write(
                self._planner.take_batches()
            )

    def record(self, node: Node) -> Record:
        """The planned values as Python's. A key that is still to come is None."""
        columns = node.table.columns
        texts = {
            name: origin(node.value(name))
            for name in columns
            if name in node.given or name in node.drawn
        }
        casts = (
            f"{literal(t if isinstance(t, str) else None)}::{columns[name].cast}"
            for name, t in texts.items()
            if isinstance(t, str)
        )
        try:
            [row] = self.source.own.run(f"select 0{''.join(f', {cast}' for cast in casts)}")[1]
        except Rejected as error:
            raise unsatisfied(node.table, error.message.partition(': "')[0], node.given) from None
        typed = iter(row[1:])
        unset = {name: None for name, column in columns.items() if not column.default}
        return Record(
            unset | {name: next(typed) if isinstance(t, str) else None for name, t in texts.items()}
        )

    def edit(self, node: Node, change: Callable[[Record], object]) -> None:
        before = self.record(node)
        change(after := Record(deepcopy(dict(before))))
        changed = {
            name: to for name, to in after.items() if name not in before or before[name] != to
        }
        node.given |= overrides.read(node.table, changed)[0]

    def built(self, node: Node) -> Any:
        if self._model is None:
            return self.record(node)
        records = {name: self.record(each) for name, each in models.lineage(node).items()}
        return self._model.instance(
            lambda table, column: records[self.source.table(table).name][column], stored=False
        )

    def attributes(self, node: Node) -> Record:
        keys = node.table.referring | {*node.table.primary}
        set_ = node.given.keys() | node.drawn.keys()
        return Record({name: to for name, to in self.record(node).items() if name in set_ - keys})

    def stored(self, node: Node) -> Any:
        if self._model is None:
            return node.row
        rows: dict[str, Any] = {name: each.row for name, each in models.lineage(node).items()}
        return self._model.instance(
            lambda table, column: rows[self.source.table(table).name][column], stored=True
        )
