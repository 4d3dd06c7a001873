"""Turn a recipe into one tenant's call."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from hermetic import callsite
from hermetic.api.operations import Call
from hermetic.database.catalog import Table
from hermetic.database.rows import Row
from hermetic.errors import HermeticError
from hermetic.exercise import recipes
from hermetic.exercise.inputs import Inputs
from hermetic.exercise.recipes import Bound, Place, Recipe
from hermetic.factories.graph import Graph


class Rows:
    """One tenant's seeded rows, or all of a shared table's: rows["orders"][0], or rows.orders[0]."""

    def __init__(self, graph: Graph, tenant: int) -> None:
        self._graph, self._tenant = graph, tenant

    def __getitem__(self, table: str) -> list[Row]:
        return self._graph.rows(table, self._tenant) or self._graph.rows(table)

    __getattr__ = __getitem__


def over(drawn: Call, recipe: Recipe, inputs: Inputs) -> dict[str, Any]:
    """The draw, with every id in it bound, and with what the app asked for beyond its schema."""

    def bind(place: Place, leaf: Any) -> Any:
        return leaf if leaf is None else inputs.bound(place) or leaf

    found = recipes.mapped(recipes.parts(drawn), bind)
    for place in sorted({*recipe.kept, *(place for place, _ in recipe.bound())}, key=str):
        holder = recipes.read(found, place[:-1])
        if (
            isinstance(holder, dict)
            or (holder and isinstance(holder, list))
            or (len(place) == 2 and holder is None)
        ):
            found = recipes.written(found, place, recipe.at(place))
    return dict(found)


def filled(
    graph: Graph,
    parts: Mapping[str, Any],
    in_path: int,
    elsewhere: int,
    tenants: Table | None,
    *,
    wide: bool,
) -> Call:
    def fill(place: Place, leaf: Any) -> Any:
        if not isinstance(leaf, Bound):
            return leaf
        tenant = in_path if place[0] == "path" else elsewhere
        if leaf.row and wide and tenants and leaf.table == tenants.name:
            tenant = 1 - tenant  # A tenant is one row, so the only other is the other tenant.
        content = Rows(graph, tenant)[leaf.table][leaf.row][leaf.column]
        if content is None or leaf.form == "stored":
            return content
        if leaf.form == "json" and isinstance(content, int | float | dict | list):
            return content
        return content.isoformat() if hasattr(content, "isoformat") else str(content)

    return replace(Call(), **recipes.mapped(dict(parts), fill))


def declared(given: Callable[..., Any], what: str, code: str, *arguments: Any) -> dict[str, Any]:
    """Call a function of exercise.py's that is to give a dict. It may be async."""
    try:
        result = given(*arguments)
        result = asyncio.run(result) if inspect.iscoroutine(result) else result
    except Exception as error:
        cause = f"{what} raised {type(error).__name__}: {error}"
        raise HermeticError(
            code,
            cause,
            "mend it in exercise.py",
            at=callsite.raising_line(error),
            meta={"key": what},
        ) from None
    if not isinstance(result, Mapping):
        cause = f"{what} gave a {type(result).__name__}"
        raise HermeticError(code, cause, "have it return a dict", meta={"key": what})
    return dict(result)
