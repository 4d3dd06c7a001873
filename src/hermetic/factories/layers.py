"""Order a graph's tables, parents first, and say which of them belong to a tenant."""

from collections import Counter
from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from hermetic.database.catalog import ForeignKey, Table
from hermetic.factories.rules import unsatisfied


def order(tables: Collection[Table]) -> tuple[list[Table], set[ForeignKey]]:
    """And the keys that close a cycle: nullable ones if it can, and otherwise deferrable ones."""
    edges = {t: [k for k in t.parents if k.target is not t and k.target in tables] for t in tables}
    closing: set[ForeignKey] = set()
    while True:
        sorter = TopologicalSorter(
            {table: [k.target for k in keys] for table, keys in edges.items()}
        )
        try:
            return list(sorter.static_order()), closing
        except CycleError as error:
            steps = [
                (child, [k for k in edges[child] if k.target is parent])
                for parent, child in pairwise(error.args[1])
            ]
        child, keys = min(steps, key=lambda step: max(map(_firmness, step[1])))
        for key in keys:
            if key.required and not key.deferrable:
                problem = f"{key.name} closes a cycle, and is neither nullable nor deferrable"
                raise unsatisfied(child, problem, key.columns)
            edges[child].remove(key)
            closing.add(key)


def _firmness(key: ForeignKey) -> int:
    return key.required + (key.required and not key.deferrable)


def likeliest_tenant(tables: Collection[Table]) -> Table | None:
    """The one that the most other tables require."""
    required = (
        dict.fromkeys(k.target for k in t.parents if k.required and k.target is not t)
        for t in tables
    )
    counts = Counter(target for targets in required for target in targets if target in tables)
    return max(counts, key=counts.__getitem__, default=None)


def owned_by(tenant: Table | None, tables: Collection[Table]) -> set[Table]:
    """It, and every table whose foreign keys lead to it."""
    children: dict[Table, list[Table]] = {}
    for table in tables:
        for key in table.parents:
            children.setdefault(key.target, []).append(table)
    waiting = [tenant] if tenant else []
    found = set(waiting)
    for table in waiting:
        for child in children.get(table, ()):
            if child not in found:
                found.add(child)
                waiting.append(child)
    return found
