"""A planned row, and its references to rows that may not have their keys yet."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hermetic.database.catalog import ForeignKey, Table
from hermetic.database.rows import Row
from hermetic.factories import values


class Ref(NamedTuple):
    node: "Node"
    column: str


Value = str | Ref | None


@dataclass(eq=False, slots=True)
class Node:
    table: Table
    given: dict[str, Value] = field(default_factory=dict)
    drawn: Mapping[str, str | None] = field(default_factory=dict)
    links: dict[ForeignKey, "Node"] = field(default_factory=dict)
    forced: frozenset[str] = frozenset()
    row: Row | None = None
    """As stored."""
    replaceable: bool = False
    """Whether a stored row will do in its place, once a unique key has no value left."""
    tenant: int | None = None
    canary: str = ""

    def link(self, key: ForeignKey, parent: "Node") -> None:
        self.links[key] = parent
        for column, target in key.pairs:
            if origin(Ref(parent, target)) != Ref(
                self, column
            ):  # It may be where the value is from.
                self.given.setdefault(column, Ref(parent, target))

    def trace(self) -> None:
        """Link the parents that its given values come from, so that they are stored first."""
        for key in (key for key in self.table.parents if len(key.pairs) == 1):
            [(name, target)] = key.pairs
            value = self.given.get(name)
            while isinstance(value, Ref):
                if (value.node.table, value.column) == (key.target, target):
                    self.links.setdefault(key, value.node)
                    break
                value = value.node.given.get(value.column)

    def value(self, column: str) -> Value:
        return self.given[column] if column in self.given else self.drawn.get(column)


def origin(value: Value) -> Hashable:
    """Its text if that is settled, or else the one column that it will come from."""
    while isinstance(value, Ref):
        node, column = value
        if node.row is not None:
            return values.encode(node.table.columns[column], node.row[column])
        if column not in node.given:
            return value
        value = node.given[column]
    return value


def agrees(known: Mapping[str, Value], parent: Node) -> bool:
    return all(origin(value) == origin(Ref(parent, column)) for column, value in known.items())


class Made(Row):
    """A row as stored. The rows that were made with it are attributes, and no part of equality."""

    __slots__ = ("_links", "_related", "_table")

    def __getattr__(self, name: str) -> Any:
        if name not in Made.__slots__ + Row.__slots__:
            if name in self._related:
                return self._related[name]
            for key, parent in self._links.items():
                if key.relation == name:
                    return parent.row
        return Row.__getattr__(self, name)

    _links: dict[ForeignKey, Node]
    _related: dict[str, Any]
    _table: Table


def store(node: Node, positions: Mapping[str, int], row: Any) -> None:
    made = node.row = Made(positions, row)
    made._links, made._related, made._table = node.links, {}, node.table
