"""What factories need of an ORM."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Protocol

from hermetic.database.catalog import Table
from hermetic.factories.nodes import Node
from hermetic.factories.rules import Hint
from hermetic.factories.store import Store


class Model(Protocol):
    table: str
    database: str
    family: Hashable
    """Models of one family give the same hints."""

    def columns(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Keywords in the model's terms, turned into the table's."""

    def hints(self, table: Table) -> Mapping[str, Hint]:
        """For its own table or a parent's."""

    def instance(self, read: Callable[[str, str], Any], *, stored: bool) -> Any:
        """From a function that takes a table and a column, and raises KeyError for one unset."""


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
