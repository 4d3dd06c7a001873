"""Free the row that an operation is to delete of the rows that point at it."""

from contextlib import suppress

from hermetic.database.catalog import ForeignKey
from hermetic.database.rows import Row
from hermetic.exercise.binding import Binder
from hermetic.exercise.filling import Rows
from hermetic.exercise.recipes import Recipe
from hermetic.exercise.seeding import Cast
from hermetic.factories import values
from hermetic.factories.graph import Graph
from hermetic.factories.store import Store, literal
from hermetic.postgres.connection import Rejected, identifier


def detach(store: Store, graph: Graph, binder: Binder, who: Cast, recipe: Recipe) -> None:
    """They go to a sibling of it, or else are deleted. What seats an actor is left whole."""
    *_, (_, bound) = sorted(recipe.bound(), key=lambda each: each[0][0] == "path")
    if (target := binder.tables[bound.table]) in who.tables:
        return
    keys = [(t, key) for t in binder.tables.values() for key in t.parents if key.target is target]
    for tenant in range(2 if who.tenants else 1):
        rows = Rows(graph, tenant)[bound.table]
        for table, key in keys:
            new = ", ".join(_pointing(key, rows[-1 - bound.row]))
            old = " and ".join(_pointing(key, rows[bound.row]))
            for start in (f"update {table.sql} set {new}", f"delete from {table.sql}"):
                with suppress(Rejected):
                    store.run(f"{start} where {old}")


def _pointing(key: ForeignKey, row: Row) -> list[str]:
    return [
        f"{identifier(own)} = {literal(values.encode(key.target.columns[to], row[to]))}"
        for own, to in key.pairs
    ]
