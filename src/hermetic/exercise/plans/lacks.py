"""The indexes that a plan lacks. A read that no index could narrow lacks none."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hermetic.exercise.plans import terms
from hermetic.exercise.plans.reading import Node, Plan, Scan, Table
from hermetic.exercise.plans.terms import Term

_BEST_FIRST = ("equal", "among", "prefix", "range", "contains", "pattern")
_MOST_COLUMNS = 3
_ORDER = re.compile(r"(?: DESC)?(?: NULLS \w+)?$")
_REGROUPING = ("Aggregate", "Group", "Unique", "WindowAgg", "SetOp", "Append", "ProjectSet")


@dataclass(frozen=True)
class Key:
    term: Term
    order: str = ""
    """Such as " DESC NULLS LAST"."""


Index = tuple[Key, ...]


@dataclass(frozen=True)
class Lack:
    table: Table
    indexes: tuple[Index, ...]
    """One for each arm of an OR."""


def reads(plan: Plan, *, ranges: bool, subqueries: bool) -> Iterator[Lack]:
    """Start from the tables that an index narrows, and follow the joins that an index serves.

    The planner's own order is not used: of two orders that each scan one table whole, it may take
    the one whose table lacks nothing.
    """
    reached = {scan for scan in plan.scans.values() if _is_served(scan, plan)}
    while True:
        reached = _spread(plan, reached, served=True)
        waiting = [
            scan
            for scan in plan.scans.values()
            if scan not in reached and (subqueries or not scan.repeated)
            if any(each.whole for each in _spread(plan, {scan}, served=False) - reached)
        ]
        lacks = [(scan, _for_join(scan, plan, reached)) for scan in waiting]
        lacks += [(scan, _for_filter(scan, ranges=ranges)) for scan in waiting]
        for scan, indexes in lacks:
            if indexes:
                yield Lack(scan.table, indexes)
                reached.add(scan)
                break
        else:
            return


def _joins(scan: Scan, plan: Plan) -> Iterator[tuple[Term, Scan]]:
    """Each term by which another table's row could look up this one's."""
    for term in scan.terms:
        if len(term.others) == 1 and term.kind in ("equal", "among"):
            other = plan.scans.get(min(term.others))
            if other and scan.fences[: len(other.fences)] == other.fences:
                yield term, other


def _is_served(scan: Scan, plan: Plan) -> bool:
    peers = {each.alias for each in plan.scans.values() if each.fences == scan.fences}
    if not scan.whole and not scan.led_by & peers:
        return True
    serves = scan.table.serves
    return any(serves(term) for term in scan.terms if not term.others) or any(
        all(any(map(serves, arm)) for arm in arms) for arms in scan.choices
    )


def _spread(plan: Plan, start: set[Scan], *, served: bool) -> set[Scan]:
    found = set(start)
    while more := {
        scan
        for scan in plan.scans.values()
        if scan not in found
        if any(
            other in found and (not served or scan.table.serves(term))
            for term, other in _joins(scan, plan)
        )
        or (served and not scan.whole and any(each.alias in scan.led_by for each in found))
    }:
        found |= more
    return found


def _for_join(scan: Scan, plan: Plan, reached: set[Scan]) -> tuple[Index, ...]:
    for term, other in _joins(scan, plan):
        each_row = scan.repeated and other.fences != scan.fences
        if (other in reached or each_row) and not scan.table.serves(term):
            return ((Key(term),),)
    return ()


def _for_filter(scan: Scan, *, ranges: bool) -> tuple[Index, ...]:
    if own := [t for t in scan.terms if not t.others and (ranges or t.kind != "range")]:
        return (_index(own, scan.table),)
    for arms in scan.choices:
        unserved = (arm for arm in arms if not any(map(scan.table.serves, arm)))
        return tuple(dict.fromkeys(_index(arm, scan.table) for arm in unserved))
    return ()


def _index(found: list[Term], table: Table) -> Index:
    found = sorted(
        found,
        key=lambda t: (
            not t.is_indexable,
            _BEST_FIRST.index(t.kind),
            t.column not in table.parents,
        ),
    )
    equal = {term.key: term for term in found if term.kind == "equal" and term.is_indexable}
    return tuple(map(Key, [*equal.values()][:_MOST_COLUMNS] or found[:1]))


def sort(plan: Plan, owners: Collection[str], *, single: bool) -> Lack | None:
    """Of a plan made with sorting off. Only a row of `owners` is taken to have many children."""
    node = _below(plan.top, ("ModifyTable", "Result"))
    if node["Node Type"] != "Limit":
        return None
    node = _below(node, ("Limit", "LockRows", "Result", "Nested Loop"))
    if node["Node Type"] != "Sort" or _regroups(node) or not (order := _order(node)):
        return None
    scan = plan.scans.get(order[0].term.alias)
    if not scan or scan.fences or any(key.term.alias != scan.alias for key in order):
        return None
    for other in plan.scans.values():
        if other is not scan and not other.fences and any(not t.others for t in other.terms):
            return None  # Its rows are found through that table, in no order of their own.
    table, own = scan.table, [term for term in scan.terms if not term.others]
    fixed = [term for term in own if term.kind in ("equal", "among")]
    keys = {term.key for term in fixed}
    if any(i["unique"] and keys >= set(map(terms.key, i["keys"])) for i in table.indexes):
        return None
    parents = [table.parents.get(term.column) for term in fixed]
    if any(parent not in owners for parent in parents if parent or single):
        return None
    if any(term.kind not in ("equal", "among", "range") for term in own):
        return None  # A search is narrowed first, and what it finds is then sorted.
    equal = [term for term in fixed if term.kind == "equal" and term.is_indexable]
    return Lack(table, ((*_index(equal, table), *order),))


def _below(node: Node, through: tuple[str, ...]) -> Node:
    while node["Node Type"] in through and (inputs := _inputs(node)):
        node = inputs[0]
    return node


def _inputs(node: Node) -> list[Node]:
    return [c for c in node.get("Plans", ()) if c["Parent Relationship"] in ("Outer", "Inner")]


def _regroups(node: Node) -> bool:
    return node["Node Type"] in _REGROUPING or any(map(_regroups, _inputs(node)))


def _order(node: Node) -> Index:
    keys = []
    for text in node["Sort Key"]:
        sorted_by = _ORDER.sub("", text)
        order = text[len(sorted_by) :]
        named = terms.columns(sorted_by)
        if len(named) != 1:
            return ()
        keys.append(Key(Term(*named[0], terms.key(sorted_by), "range", frozenset()), order))
    return tuple(keys) if all(key.term.is_indexable for key in keys) else ()
