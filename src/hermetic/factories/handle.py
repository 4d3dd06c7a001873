"""The `factory` fixture's object."""

from collections.abc import Callable
from typing import Any

from hermetic.config import PRIMARY
from hermetic.database.rows import Record
from hermetic.factories import source
from hermetic.factories.graph import Graph
from hermetic.factories.making import Making, checked_count, uncollected
from hermetic.factories.nodes import Node


class Factories:
    """Valid rows for any table or model, from what the schema declares."""

    def __init__(self, database: str = PRIMARY) -> None:
        self._database = database

    def on(self, database: str) -> "Factories":
        """The same for another configured database."""
        return Factories(database)

    def create(self, target: Any, /, **values: Any) -> Any:
        """Store a row with its required parents, and return it as stored."""
        __tracebackhide__ = True
        return self._make(target, 1, values, Making.stored)[0]

    def create_list(self, target: Any, count: int, /, **values: Any) -> list[Any]:
        """As `create`, with one insert for each table."""
        __tracebackhide__ = True
        with uncollected():
            return self._make(target, count, values, Making.stored)

    def build(self, target: Any, /, **values: Any) -> Any:
        """A row's values, or an unsaved instance. Nothing is written."""
        __tracebackhide__ = True
        return self._make(target, 1, values, Making.built)[0]

    def build_list(self, target: Any, count: int, /, **values: Any) -> list[Any]:
        __tracebackhide__ = True
        return self._make(target, count, values, Making.built)

    def attributes_for(self, target: Any, /, **values: Any) -> Record:
        """What a form would send: no keys, and nothing that the database fills."""
        __tracebackhide__ = True
        record: Record = self._make(target, 1, values, Making.attributes)[0]
        return record

    def plan(self, **options: Any) -> Graph:
        """Rows for every table, not yet written. See `Graph` for the options."""
        __tracebackhide__ = True
        found = source.of(self._database)
        found.reread()  # A table that the test has made would otherwise be left out.
        return Graph(found, **options)

    def graph(self, **options: Any) -> Graph:
        """Store rows for every table, for each tenant."""
        __tracebackhide__ = True
        return self.plan(**options).write()

    def _make(
        self, target: Any, count: int, values: dict[str, Any], result: Callable[[Making, Node], Any]
    ) -> list[Any]:
        __tracebackhide__ = True
        making = Making(target, self._database)

        def make() -> list[Any]:
            nodes = making.plan_alike(making.columns(values), count)
            if result is Making.stored:
                making.write()
            return [result(making, node) for node in nodes]

        checked_count(count)
        results = making.source.retrying(make)
        if result is not Making.attributes:
            making.relate(results, values, stored=result is Making.stored)
        return results
