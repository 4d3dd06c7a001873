"""The steps that every kind of factory takes: plan, then write or only read the plan."""

import gc
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

from hermetic.config import PRIMARY
from hermetic.database import observer
from hermetic.database.catalog import ForeignKey, Table
from hermetic.database.rows import Record
from hermetic.errors import HermeticError
from hermetic.factories import models, overrides, repeating, seeding, source
from hermetic.factories.nodes import Made, Node, origin
from hermetic.factories.planning import Ancestors
from hermetic.factories.rules import unsatisfied
from hermetic.factories.store import literal
from hermetic.factories.writing import Writer
from hermetic.postgres.connection import Rejected

MOST_ROWS = 1_000_000


def checked_count(count: object, what: str = "the number of rows") -> int:
    if type(count) is not int or not 0 <= count <= MOST_ROWS:
        cause = f"{what} must be a whole number from 0 to {MOST_ROWS:,}, not {count!r:.40}"
        raise HermeticError("X_TEST_FACTORY_INVALID", cause, "give such a number")
    return count


@contextmanager
def uncollected() -> Iterator[None]:
    """A long list's plan is no garbage, yet would have the collector walk the whole heap."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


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

    def relation(self, name: str) -> tuple[tuple[str, ...], ForeignKey]:
        """Its key, after the columns that lead to the base's table, if it is inherited."""
        table = self.table
        path: list[str] = []
        found = self._model.columns({name: None}) if self._model else {name: None}
        while True:
            name = next(reversed([name for name, to in found.items() if to != {}]))
            key = overrides.relation(table, name)
            if (inner := found[name]) is None:
                return tuple(path), key
            table, found = key.target, inner
            path.append(name)

    def columns(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A call's keywords in the table's terms."""
        if self._model is None:
            return overrides.nest(given, self.table.columns)
        return self._model.columns({k: to for k, to in given.items() if k not in self._model.many})

    def plan(self, rows: Iterable[tuple[Mapping[str, Any], Ancestors]]) -> list[Node]:
        """Each from its columns, and the ancestors that it is to share."""
        table, self._store = self.table, self.source.store
        running = seeding.current()
        drawer = self.source.drawer(self._model, running.name if running else self.source.seed)
        self._planner = self.source.planner(drawer, self._store)
        self._writer = Writer(self._store, drawer, replay=bool(running))
        self._instances: dict[Node, Any] = {}
        if running:
            drawer.taken, self._planner.name = (
                running.taken,
                partial(running.name_row, drawer.rules),
            )
        with observer.own():
            return [self._planner.plan(table, given, ancestors) for given, ancestors in rows]

    def plan_alike(self, columns: Mapping[str, Any], count: int) -> list[Node]:
        """Where the first row's parents are all new and plain, the others follow its pattern."""
        planned = self.plan([(columns, {})] if count else [])
        planner = self._planner
        pattern = list(planner.nodes)
        if count > 1 and not seeding.current() and repeating.is_plain(pattern):
            for _ in range(count - 1):
                planner.nodes += repeating.again(pattern, planner.drawer)
                planned.append(planner.nodes[-1])
        elif count > 1:
            with observer.own():
                planned += [planner.plan(self.table, columns, {}) for _ in range(count - 1)]
        return planned

    def adopt(self, columns: Mapping[str, Any], ancestors: Ancestors) -> None:
        """Note the parents that these columns name, and theirs."""
        table = self.table
        if given := {
            k: to for k, to in overrides.read(table, columns)[0].items() if k in table.referring
        }:
            self.plan([])
            with observer.own():
                self._planner.adopt(Node(table, given), ancestors, set(table.ancestors))

    def write(self, without: Iterable[Node] = ()) -> None:
        if left := set(without):
            self._planner.nodes = [node for node in self._planner.nodes if node not in left]
        batches = self._planner.take_batches()
        with observer.own():
            if seeding.current() or not self.source.chains.write(self._store, batches):
                self._writer.write(batches)

    def is_replayed(self, node: Node) -> bool:
        """Whether an earlier run of the running seed stored it."""
        if node.row is None and seeding.current():
            with observer.own():
                self._writer.is_there(node)
        return node in self._writer.found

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

    def edit(self, node: Node, change: Callable[[Record, Any], object], context: object) -> None:
        before = self.record(node)
        change(after := Record(deepcopy(dict(before))), context)
        changed = {
            name: to for name, to in after.items() if name not in before or before[name] != to
        }
        node.given |= overrides.read(node.table, changed)[0]

    def built(self, node: Node) -> Any:
        return self._instance(self._model, node, stored=False) if self._model else self.record(node)

    def attributes(self, node: Node) -> Record:
        found = Record()
        tables = self._model.tables if self._model else {self._name}
        for each in self._lineage(tables, node).values():
            keys = each.table.referring | {*each.table.primary}
            wanted = (each.given.keys() | each.drawn.keys()) - keys
            found |= {name: to for name, to in self.record(each).items() if name in wanted}
        return found

    def stored(self, node: Node) -> Any:
        return self._instance(self._model, node, stored=True) if self._model else node.row

    def attach(self, result: Any, name: str, related: Any, *, stored: bool) -> None:
        if isinstance(result, Made):
            result._related[name] = related
        elif isinstance(result, Record):
            vars(result)[name] = related
        elif self._model and isinstance(result, self._model.kind):
            self._model.attach(result, name, related, stored=stored)

    def relate(self, results: list[Any], given: Mapping[str, Any], *, stored: bool) -> None:
        """Give instances the parents that the call named, and their many-to-many rows."""
        if (model := self._model) is None or not given:
            return
        for name, _, _, parent in model.parents(stored=False):
            for result in results if isinstance(given.get(name), parent.kind) else ():
                self.attach(result, name, given[name], stored=stored)
        for name in filter(model.many.__contains__, given):
            if not stored or not isinstance(given[name], Iterable) or isinstance(given[name], str):
                cause = f"{model.kind.__name__}.{name} is many-to-many: only create() links it, to a list"
                raise HermeticError("X_TEST_FACTORY_INVALID", cause, f"write create({name}=[...])")
            others = list(given[name])
            joins = [
                j for own in results for other in others for j in model.joins(name, own, other)
            ]
            if joins:
                through = Making(joins[0][0], self.source.name)
                through.plan((through.columns(values), {}) for _, values in joins)
                through.write()
            for result in results:
                self.attach(result, name, others, stored=True)

    def _lineage(self, tables: Collection[str], node: Node) -> dict[str, Node]:
        if len(tables) == 1:
            return dict.fromkeys(tables, node)
        found = models.lineage(node)
        return {name: found[self.source.table(name).name] for name in tables}

    def _instance(self, model: models.Model, node: Node, *, stored: bool) -> Any:
        nodes = self._lineage(model.tables, node)
        rows = {name: each.row or self.record(each) for name, each in nodes.items()}
        made = self._instances[node] = model.instance(rows, stored=stored)
        for name, table, column, other in model.parents(stored=stored):
            for key, parent in nodes[table].links.items():
                # A row that was looked up comes without its base's.
                if key.columns[-1] == column and (len(other.tables) == 1 or parent.links):
                    if parent not in self._instances:
                        self._instance(other, parent, stored=stored or parent.row is not None)
                    model.attach(made, name, self._instances[parent], stored=stored)
        return made
