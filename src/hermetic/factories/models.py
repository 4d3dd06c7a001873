"""What factories need of an ORM."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Protocol

from hermetic.database.catalog import Table
from hermetic.factories.nodes import Node
from hermetic.factories.rules import Hint
from hermetic.factories.store import Store


class Hinting(Protocol):
    family: Hashable
    """Those of one family give the same hints."""

    def hints(self, table: Table) -> Mapping[str, Hint]:
        """Of a model, for its own table or a parent's."""


class Model(Hinting, Protocol):
    table: str
    tables: frozenset[str]
    """With those of its bases."""
    many: frozenset[str]
    """Its many-to-many relations."""
    kind: type
    database: str

    def columns(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Keywords in the model's terms, turned into the table's."""

    def instance(self, rows: Mapping[str, Any], *, stored: bool) -> Any:
        """From a row for each of `tables`, which raises KeyError for a column that is unset."""

    def parents(self, *, stored: bool) -> Iterable[tuple[str, str, str, "Model"]]:
        """The relations that an instance cannot load itself: name, table, column and model."""

    def attach(self, instance: Any, name: str, related: Any, *, stored: bool) -> None:
        """Have it hold a parent or a list of children, with no query."""

    def joins(self, name: str, instance: Any, other: Any) -> list[tuple[Any, dict[str, Any]]]:
        """The rows that link two instances through one of `many`, as targets and values."""


class Orm(Protocol):
    def model(self, target: Any) -> Model | None: ...

    def store(self, database: str) -> Store | None:
        """The app's connection, while a transaction that never commits is open on it."""


orms: Callable[[], list[Orm]] = list
"""Those that the app has loaded."""


def lineage(node: Node) -> dict[str, Node]:
    """The row by its table, and the rows that it extends, as a subclass's row does its base's."""
    found: dict[str, Node] = {}
    waiting = [node]
    for child in waiting:
        if found.setdefault(child.table.name, child) is child:
            unique = {key.columns for key in child.table.keys}
            waiting += [
                p for key, p in child.links.items() if key.columns in unique and p not in waiting
            ]
    return found
