"""Order a graph's tables, parents first, and say which of them belong to a tenant."""

from collections import Counter
from collections.abc import Collection
from itertools import islice

from hermetic.database.catalog import ForeignKey, Table
from hermetic.factories import values
from hermetic.factories.rules import unsatisfied


def order(tables: Collection[Table]) -> tuple[list[Table], set[ForeignKey]]:
    """And the keys that close a cycle: nullable ones if it can, and otherwise deferrable ones."""
    edges = {t: [k for k in t.parents if k.target is not t and k.target in tables] for t in tables}
    closing: set[ForeignKey] = set()
    done: dict[Table, None] = {}
    for start in tables:
        path = {start: 0}
        while path:
            table = next(reversed(path))
            waiting = edges[table]
            while waiting and waiting[-1].target in done:
                waiting.pop()
            if not waiting:
                done[path.popitem()[0]] = None
            elif (parent := waiting[-1].target) not in path:
                path[parent] = len(path)
            else:
                cycle = islice(reversed(path), len(path) - path[parent])
                child = min(cycle, key=lambda each: _firmness(each, edges[each][-1]))
                key = edges[child].pop()
                if key.required and not key.deferrable:
                    problem = f"{key.name} closes a cycle, and is neither nullable nor deferrable"
                    raise unsatisfied(child, problem, key.columns)
                closing.add(key)
                while len(path) > path[child] + 1:
                    path.popitem()
    return list(done), closing


def _firmness(table: Table, key: ForeignKey) -> tuple[bool, ...]:
    """A nullable key is filled by a later update, which a check or a trigger may stand against."""
    checked = any(name in check.columns for check in table.checks for name in key.columns)
    return key.required, key.required and not key.deferrable, checked, table.guarded


def is_unique(table: Table, key: ForeignKey) -> bool:
    return any({*unique.columns} <= {*key.columns} for unique in table.keys)


def sizes(
    ordered: list[Table], owned: set[Table], tenants: int, per_table: int
) -> dict[Table, int]:
    """The rows of each table, for each tenant if it is owned: more where its children need them."""
    found = dict.fromkeys(ordered, per_table)
    for table in reversed(ordered):
        targets = Counter(key.target for key in table.parents if key.required)
        # These columns do little to tell rows apart, so a key among them takes more parents.
        few = {name for name, column in table.columns.items() if values.pool(column.type)}
        few.update(*(key.columns for key in table.parents if key.target not in owned))
        tight = {name for key in table.keys if few.issuperset(key.columns) for name in key.columns}
        for key in table.parents:
            if (target := key.target) in found and target is not table:
                shared = tenants if table in owned and target not in owned else 1
                apart = is_unique(table, key) or not tight.isdisjoint(key.columns)
                each = found[table] * shared if apart else 0
                found[target] = max(found[target], each, targets[target] if table.checks else 0)
    return found


def likeliest_tenant(tables: Collection[Table]) -> Table | None:
    """The one that the most other tables require, and of those, the one that requires the fewest."""
    required = (
        dict.fromkeys(k.target for k in t.parents if k.required and k.target is not t)
        for t in tables
    )
    counts = Counter(target for targets in required for target in targets if target in tables)
    return max(counts, key=lambda t: (counts[t], -sum(k.required for k in t.parents)), default=None)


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
