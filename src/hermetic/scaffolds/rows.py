"""The seeded rows that a call needed, as lines of a test, and the fewest that will do."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar

from hermetic.config import PRIMARY
from hermetic.database.catalog import ForeignKey, Table
from hermetic.database.rows import Row
from hermetic.exercise.seating import identity
from hermetic.factories import source as sources
from hermetic.factories import values, writing
from hermetic.scaffolds import source
from hermetic.scaffolds.bench import Bench
from hermetic.scaffolds.source import Code

T = TypeVar("T")
_MOST_LINKS = 400


@dataclass(frozen=True)
class Spec:
    name: str
    table: Table
    values: Mapping[str, Any]
    links: Mapping[ForeignKey, str] = field(default_factory=dict)
    """The name of each parent."""
    lookup: str = ""
    """The expression that finds it, if a migration has made it."""

    def keywords(self) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for key, parent in self.links.items():
            if len(key.pairs) == 1 and key.enforced:
                given[key.relation] = Code(parent)
            else:
                given |= {own: source.column(parent, to) for own, to in key.pairs}
        return given | dict(self.values)

    @property
    def made(self) -> str:
        return self.lookup or source.call("factory.create", self.table.name, **self.keywords())

    @property
    def line(self) -> str:
        return f"{self.name} = {self.made}"

    def another(self, name: str, parents: Mapping[str, str], mark: str) -> "Spec":
        """Its unique text starts with `mark`. `parents` names each parent that it is to have."""
        unique = {column for key in self.table.keys for column in key.columns}
        kept = {column: to for column, to in self.values.items() if column not in unique}
        texts = {c: to for c, to in self.values.items() if c in unique and type(to) is str}
        kept |= {column: source.joined([mark, to]) for column, to in texts.items()}
        links = {key: parents[old] for key, old in self.links.items() if old in parents}
        return Spec(name, self.table, kept, links)


class Copier:
    """Reads rows as they are now, each after its parents."""

    def __init__(self, now: datetime, tables: Collection[str], *, with_keys: bool) -> None:
        self._store, self._now, self._with_keys = sources.of(PRIMARY).own, now, with_keys
        self._tables = tables
        self.specs: list[Spec] = []
        self.rows: dict[str, Row] = {}
        self._names: dict[tuple[Table, str], str] = {}

    def _select(self, table: Table, where: str) -> list[Row]:
        names, rows = self._store.run(
            f"select * from {table.sql} where {where} limit {_MOST_LINKS}"
        )
        return [Row({name: at for at, name in enumerate(names)}, row) for row in rows]

    def copy(self, table: Table, row: Row) -> str:
        """Returns its name, which is empty if the row is gone."""
        if (key := (table, identity(table, row))) in self._names:
            return self._names[key]
        for current in self._select(table, key[1])[:1]:
            name = self._names[key] = source.variable(self._noun(table), [*self._names.values()])
            links = {}
            for parent in table.parents:
                pointing = {to: current[own] for own, to in parent.pairs}
                for found in self._where(parent.target, pointing):
                    if (linked := self.copy(parent.target, found)) in self.rows:  # Else a cycle.
                        links[parent] = linked
            self.specs.append(Spec(name, table, self._values(table, current), links))
            self.rows[name] = current
        return self._names.get(key, "")

    def copy_children(self, table: Table, key: ForeignKey, parent: Row) -> None:
        for row in self._where(table, {own: parent[to] for own, to in key.pairs}):
            self.copy(table, row)

    def _noun(self, table: Table) -> str:
        """Django puts its app's name in front."""
        is_django = "django_migrations" in self._tables
        return table.name.partition("_")[2] if is_django and "_" in table.name else table.name

    def _where(self, table: Table, wanted: Mapping[str, Any]) -> list[Row]:
        if any(content is None for content in wanted.values()):
            return []
        encoded = {name: values.encode(table.columns[name], to) for name, to in wanted.items()}
        return self._select(table, writing.condition(table, encoded))

    def _values(self, table: Table, row: Row) -> dict[str, Any]:
        found = {}
        for name, column in table.columns.items():
            drawn = column.volatile and name in table.primary and not self._with_keys
            if not (column.generated or name in table.referring or drawn or row[name] is None):
                is_instant = isinstance(row[name], datetime)
                found[name] = source.relative(row[name], self._now) if is_instant else row[name]
        return found

    def finished(self, bench: Bench) -> list[Spec]:
        """Once the seeded rows are undone, those that remain are a migration's."""
        return [self._looked_up(spec, bench) for spec in self.specs]

    def _looked_up(self, spec: Spec, bench: Bench) -> Spec:
        table, row = spec.table, self.rows[spec.name]
        if not self._select(table, identity(table, row)):
            return spec
        texts = [k.columns for k in table.keys if all(isinstance(row[c], str) for c in k.columns)]
        columns = next(iter(texts), table.primary or tuple(table.columns))
        where = " and ".join(f"{bench.identifier(name)} = %s" for name in columns)
        query = f"select * from {bench.table(table.name)} where {where}"
        return Spec(
            spec.name,
            table,
            {},
            {},
            f"{source.call('db.sql', query, *(row[c] for c in columns))}[0]",
        )


def ancestry(specs: Sequence[Spec], names: Iterable[str]) -> set[str]:
    found = set(names)
    for spec in reversed(specs):
        if spec.name in found:
            found.update(spec.links.values())
    return found


def only(specs: Sequence[Spec], names: Collection[str]) -> list[Spec]:
    return [
        replace(spec, links={key: to for key, to in spec.links.items() if to in names})
        for spec in specs
        if spec.name in names
    ]


def shrunk(
    specs: list[Spec], needed: set[str], wanted: set[str], holds: Callable[[list[Spec]], bool]
) -> list[Spec]:
    """The `needed` rows stay, with required parents and the `wanted` ones that a row leads to."""

    def with_rows(kept: list[str]) -> list[Spec]:
        chosen = {*kept, *needed, *(wanted & ancestry(specs, [*kept, *needed]))}
        for spec in reversed(specs):
            if spec.name in chosen:
                chosen.update(parent for key, parent in spec.links.items() if key.required)
        return only(specs, chosen)

    spare = [spec.name for spec in specs if spec.name not in needed]
    fewest = with_rows(_fewest(spare, lambda kept: holds(with_rows(kept))))

    def with_parts(kept: list[tuple[str, object]]) -> list[Spec]:
        return [
            replace(
                spec,
                values={c: to for c, to in spec.values.items() if (spec.name, c) in kept},
                links={
                    k: to for k, to in spec.links.items() if k.required or (spec.name, k) in kept
                },
            )
            for spec in fewest
        ]

    parts: list[tuple[str, object]] = [(s.name, column) for s in fewest for column in s.values]
    parts += [(s.name, key) for s in fewest for key in s.links if not key.required]
    return with_parts(_fewest(parts, lambda kept: holds(with_parts(kept))))


def _fewest(items: list[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """Drops halves, then quarters, and so on, the later first."""
    kept, waiting = items, [items]
    while waiting:
        part = waiting.pop()
        if part and holds(rest := [each for each in kept if each not in part]):
            kept = rest
        elif len(part) > 1:
            waiting += [part[: len(part) // 2], part[len(part) // 2 :]]
    return kept
