"""One row that a declared factory was asked for, on its way to being made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hermetic.database.catalog import ForeignKey
from hermetic.factories.nodes import Node
from hermetic.factories.planning import Ancestors

Path = tuple[str, ...]
"""The columns that lead from a model's table to that of the base which has a relation."""


@dataclass(eq=False, repr=False)
class Order:
    given: Mapping[str, Any]
    ancestors: Ancestors = field(default_factory=dict)
    links: Sequence[tuple[Path, ForeignKey, Any]] = ()
    """The parent whose `has_many` asked for it."""
    related: dict[str, Any] = field(default_factory=dict)
    place: object = None
    replayed: bool = False
    result: Any = None
    values: dict[str, Any] = field(init=False)
    """With defaults and traits."""
    columns: dict[str, Any] = field(init=False)
    """The same in the table's terms."""
    children: dict[str, Any] = field(init=False)
    node: Node = field(init=False)

    def has(self, path: Path, key: ForeignKey) -> bool:
        """Whether that parent is given, as a row or by its key."""
        columns = self._at(path)
        return any(name in columns and type(columns[name]) is not dict for name in _names(key))

    def point(self, path: Path, key: ForeignKey, parent: Any) -> None:
        columns = self._at(path)
        for name in _names(key):
            columns.pop(name, None)
        for column, target in key.pairs:
            is_dict = isinstance(parent, Mapping)
            columns[column] = parent.get(target) if is_dict else getattr(parent, target, None)

    def _at(self, path: Path) -> dict[str, Any]:
        columns = self.columns
        for name in path:
            columns = columns.setdefault(name, {})
        return columns


def _names(key: ForeignKey) -> tuple[str, ...]:
    return key.columns[-1], key.relation
