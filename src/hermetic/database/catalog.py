"""What the schema declares: tables, columns, types, keys and checks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hermetic.database import sensitive
from hermetic.postgres.connection import identifier

QUERY = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")

STRING = re.compile(r"'((?:[^']|'')*)'")
_NAME = re.compile(
    r"""'(?:[^']|'')*'|::[a-z_ ]+?(?=\W|$)|"((?:[^"]|"")+)"|([^\W\d][\w$]*+)(?!\()"""
)
_VOLATILE = re.compile(r"nextval\(|uuid\w*\(|random\(")


@dataclass(frozen=True)
class Type:
    name: str
    kind: str
    """As pg_type.typtype."""
    category: str
    inner: "Type | None" = None
    """An array's element, a range's bound or a multirange's range."""
    labels: tuple[str, ...] = ()
    fields: int = 0
    modifier: int = -1
    checks: tuple[str, ...] = ()
    """This and the rest come from the domains that are defined over it."""
    required: bool = False
    default: str | None = None


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    type: Type
    modifier: int
    cast: str
    required: bool
    default: str | None
    generated: bool

    @cached_property
    def volatile(self) -> bool:
        """Whether its default gives each row a value of its own."""
        return bool(self.default and not self.generated and _VOLATILE.search(self.default))

    @property
    def counted(self) -> bool:
        """Whether its default takes from a sequence."""
        return "nextval(" in (self.default or "")


@dataclass(frozen=True, eq=False)
class Check:
    name: str
    sql: str
    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Key:
    """A unique index or an exclusion constraint."""

    name: str
    columns: tuple[str, ...]
    condition: tuple[str, ...]
    """The columns that say which rows a partial index covers."""
    frees_nulls: bool


@dataclass(frozen=True, eq=False)
class ForeignKey:
    name: str
    columns: tuple[str, ...]
    target: "Table"
    pairs: tuple[tuple[str, str], ...]
    """Each column with the one that it refers to."""
    deferrable: bool
    required: bool
    enforced: bool = True
    """False for one that the schema does not declare."""

    @property
    def relation(self) -> str:
        """What an override calls it: `customer` for `customer_id`."""
        return self.columns[-1].removesuffix("_id")


@dataclass(eq=False)
class Table:
    name: str
    """With its schema only if the search path does not find it."""
    schema: str
    sql: str
    partition: bool
    guarded: bool
    """Whether a trigger or rule of the app's sees updates, and so may refuse them."""
    columns: dict[str, Column] = field(default_factory=dict, repr=False)
    checks: list[Check] = field(default_factory=list, repr=False)
    keys: list[Key] = field(default_factory=list, repr=False)
    parents: list[ForeignKey] = field(default_factory=list, repr=False)
    primary: tuple[str, ...] = ()

    @cached_property
    def referring(self) -> frozenset[str]:
        """The columns that parents fill. A required one that no parent need fill is the row's own."""
        return frozenset(
            name
            for key in self.parents
            for name, to in key.pairs
            if not self.columns[name].required
            or (key.required and (key.target, to) != (self, name))
        )

    @cached_property
    def filtering(self) -> frozenset[str]:
        """The columns that say which rows a partial key covers, as a mark of deletion does."""
        return frozenset(name for key in self.keys for name in key.condition) - {
            name for key in self.keys for name in key.columns
        }

    @cached_property
    def random(self) -> frozenset[str]:
        """The uuid columns whose default differs from run to run."""
        columns = (c for c in self.columns.values() if c.type.name == "uuid" and not c.counted)
        return frozenset(column.name for column in columns if column.volatile)

    @cached_property
    def ancestors(self) -> frozenset["Table"]:
        """Itself, and every table that its foreign keys lead to."""
        found, waiting = {self}, [self]
        while waiting:
            new = {parent.target for parent in waiting.pop().parents} - found
            found |= new
            waiting += new
        return frozenset(found)

    def mentioned(self, sql: str | None) -> tuple[str, ...]:
        found = (quoted.replace('""', '"') or bare for quoted, bare in _NAME.findall(sql or ""))
        return tuple(dict.fromkeys(name for name in found if name in self.columns))

    def writable(self, names: Iterable[str]) -> tuple[str, ...]:
        """With each generated column replaced by those that it is made from."""
        columns = (self.columns[name] for name in names)
        sources = (self.mentioned(c.default) if c.generated else (c.name,) for c in columns)
        return tuple(dict.fromkeys(name for source in sources for name in source))

    def add_check(self, name: str, sql: str) -> None:
        names = self.mentioned(sql)
        if made := [self.columns[name] for name in names if self.columns[name].generated]:
            computed = ", ".join(
                f"{column.default} as {identifier(column.name)}" for column in made
            )
            sql = f"(select {sql} from (select {computed}) generated)"
        self.checks.append(Check(name, sql, self.writable(names)))


class Catalog:
    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document
        self.tables: dict[str, Table] = {}
        self.by_any_name: dict[str, Table] = {}
        self._by_oid: dict[str, Table] = {}
        self._roots: dict[str, Table] = {}
        self._bounds: dict[str, str] = {}
        self._names: dict[tuple[str, int], str] = {}
        self._described = {row[0]: row for row in self._rows("types")}
        self._types: dict[str, Type] = {}
        for read in (self._tables, self._columns, self._checks, self._keys, self._parents):
            read()

    def _rows(self, part: str) -> list[Any]:
        return self.document[part] or []

    def _tables(self) -> None:
        for oid, schema, name, visible, _, root, _, guarded in self._rows("tables"):
            full, sql = f"{schema}.{name}", f"{identifier(schema)}.{identifier(name)}"
            table = self._by_oid[oid] = Table(
                name if visible else full, schema, sql, bool(root), guarded
            )
            self.tables[table.name] = self.by_any_name[full] = table
            self.by_any_name.setdefault(name, table)
        self.by_any_name |= self.tables
        for oid, _, _, _, leaf, root, bound, _ in self._rows("tables"):
            if root:
                self._bounds[oid] = bound or "true"
                if leaf:
                    self._roots[oid] = self._by_oid[root]

    def _type(self, oid: str) -> Type:
        if oid not in self._types:
            _, name, kind, category, modifier, required, default, inside, labels, checks, fields = (
                self._described[oid]
            )
            inner = self._type(inside) if inside else None
            if kind == "d" and inner:
                self._types[oid] = Type(
                    *(
                        inner.name,
                        inner.kind,
                        inner.category,
                        inner.inner,
                        inner.labels,
                        inner.fields,
                    ),
                    max(modifier, inner.modifier),
                    (*inner.checks, *checks),
                    required or inner.required,
                    default or inner.default,
                )
            else:
                self._types[oid] = Type(name, kind, category, inner, tuple(labels), fields)
        return self._types[oid]

    def _columns(self) -> None:
        for row in self._rows("columns"):
            oid, number, name, type_oid, modifier, cast, required, default, generated, comment = row
            kind, self._names[oid, number] = self._type(type_oid), name
            self._by_oid[oid].columns[name] = Column(
                *(name, kind, max(modifier, kind.modifier), cast),
                *(required or kind.required, default or kind.default, generated),
            )
            sensitive.note(name, comment)

    def _checks(self) -> None:
        """A partitioned table takes on what its partitions declare, since its rows go there."""
        for oid, name, sql in self._rows("checks"):
            self._by_oid[oid].add_check(name, sql)
        leaves: dict[Table, list[str]] = {}
        for oid, root in self._roots.items():
            leaves.setdefault(root, []).append(self._bounds[oid])
            for check in self._by_oid[oid].checks:
                if all(check.sql != own.sql for own in root.checks):
                    root.add_check(check.name, f"not ({self._bounds[oid]}) or {check.sql}")
        for oid, bound in self._bounds.items():
            self._by_oid[oid].add_check("its partition's bounds", bound)
        for root, bounds in leaves.items():
            root.add_check("its partitions' bounds", " or ".join(f"({sql})" for sql in bounds))

    def _holders(self, oid: str) -> list[Table]:
        return [self._by_oid[oid], *([self._roots[oid]] if oid in self._roots else [])]

    def _keys(self) -> None:
        for oid, name, numbers, computed, condition, primary, null_is_one in self._rows("keys"):
            table, plain = self._by_oid[oid], [self._names[oid, n] for n in numbers if n > 0]
            columns = table.writable([*plain, *table.mentioned(computed)])
            frees_nulls = not null_is_one and columns == tuple(plain)
            key = Key(name, columns, table.writable(table.mentioned(condition)), frees_nulls)
            table.primary = tuple(plain) if primary else table.primary
            for holder in self._holders(oid):
                holder.keys.append(key)

    def _parents(self) -> None:
        for oid, name, numbers, target, targets, deferrable in self._rows("parents"):
            if target not in self._by_oid:  # An extension's table.
                continue
            columns = tuple(self._names[oid, number] for number in numbers)
            pairs = tuple(zip(columns, (self._names[target, n] for n in targets), strict=True))
            for table in self._holders(oid):
                required = all(table.columns[column].required for column in columns)
                key = ForeignKey(name, columns, self._by_oid[target], pairs, deferrable, required)
                if all((key.pairs, key.target) != (old.pairs, old.target) for old in table.parents):
                    table.parents.append(key)
