"""Reads and sorts that no index serves, found from plans alone."""

import json
import re
from collections.abc import Collection
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from hermetic.errors import HermeticError, nearest
from hermetic.exercise.plans import binding, lacks, wording
from hermetic.exercise.plans.lacks import Lack
from hermetic.exercise.plans.planner import FOR_READS, FOR_SORTS, VALUE, Planner
from hermetic.exercise.records import Reach, Subject, Verdict
from hermetic.exercise.scale import line_to_show
from hermetic.loops import shapes
from hermetic.loops.recording import Sent
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from hermetic.exercise.world import World

LONGEST = 1 << 20
_PLANNABLE = re.compile(r"\(*(?:select|with|update|delete|merge|table|insert.*\bselect)\b", re.I)
_LIMITED = re.compile(r"\border by\b.*\b(?:limit|fetch)\b", re.I)
_ONE_ROW = re.compile(r"\b(?:limit|first) \(?1\b", re.I)
Found = list[tuple[str, Lack]]


class _Sweep:
    """What one process knows of its databases, and of each statement that it has met."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.planners = [Planner(host.app) for host in sandbox.hosts.values()]
        self._known: dict[object, Found | None] = {}

    def of(self, sent: Sent, owners: Collection[str]) -> Found | None:
        if len(sent.sql) > LONGEST:
            return None
        sql, parameters = binding.bound(sent)
        shape, values = shapes.shape(sql).rstrip("; "), VALUE.findall(sql)
        if ";" in shape:  # A second statement in the text would be run, and not planned.
            return None
        single = bool(_ONE_ROW.search(sql))
        telling = frozenset(v for v in values if any(v in p.telling for p in self.planners))
        key = shape, telling, single, any(value.startswith("'%") for value in values)
        if key not in self._known:
            self._known[key] = self._explain(sql, parameters, shape, owners, single=single)
        return self._known[key]

    def _explain(
        self, sql: str, parameters: int, shape: str, owners: Collection[str], *, single: bool
    ) -> Found | None:
        """On the first database that can plan it."""
        limited = bool(_LIMITED.search(shape))
        for planner in self.planners:
            if plan := planner.plan(sql, parameters, FOR_READS):
                break
        else:
            return None
        # Postgres may hash an EXISTS that it could also look up, which drops its join from the plan.
        hashed = "exists" in shape.lower() and "hashed SubPlan" in str(plan.top)
        reads = list(lacks.reads(plan, ranges=not limited, subqueries=not hashed))
        found = [("X_QUERY_UNINDEXED", lack) for lack in reads]
        ordered = planner.plan(sql, parameters, FOR_SORTS) if limited else None
        if not ordered or not (sort := lacks.sort(ordered, owners, single=single)):
            return found
        for n, lack in enumerate(reads):
            if lack.table is sort.table and lack.indexes[0][0] == sort.indexes[0][0]:
                found[n] = "X_QUERY_UNINDEXED", sort  # One index does for both.
                return found
        return [*found, ("X_QUERY_SORT_UNSERVED", sort)]


_sweeps: WeakKeyDictionary[Sandbox, _Sweep] = WeakKeyDictionary()


def prove(world: "World", subject: Subject, reach: Reach) -> Verdict:
    if reach.seen is None or reach.outcome != "reached":
        return Verdict("unproven", note="it was not reached")
    if world.sandbox not in _sweeps:
        _sweeps[world.sandbox] = _Sweep(world.sandbox)
    sweep, exercise = _sweeps[world.sandbox], world.exercise
    owners = {(exercise.tenants or exercise.actors or "").rpartition(".")[2]}
    statements = [
        sent
        for sent in reach.seen.statements
        if not sent.may_scan and _PLANNABLE.match(sent.shape) and shapes.tables(sent.shape)
    ]
    try:
        _check_names(exercise.seq_scans, sweep)
        results = [(sent, sweep.of(sent, owners)) for sent in statements]
    finally:
        for planner in sweep.planners:
            planner.rest()
    findings: dict[object, HermeticError] = {}
    for sent, found in results:
        for code, lack in found or ():
            if lack.table.name not in exercise.seq_scans:
                error = _finding(code, lack, sent.shape, line_to_show(sent.at, subject))
                findings.setdefault(error.meta["key"], error)
    planned = len({sent.shape for sent, found in results if found is not None})
    unplanned = len({sent.shape for sent, found in results if found is None})
    status = "unindexed" if findings else "unproven" if unplanned and not planned else "indexed"
    note = f"statements: {planned} planned" + (f", {unplanned} unplannable" if unplanned else "")
    return Verdict(status, [*findings.values()], note, {"planned": planned, "unplanned": unplanned})


def _check_names(names: Collection[str], sweep: _Sweep) -> None:
    known = {table.name for planner in sweep.planners for table in planner.tables.values()}
    for name in sorted(set(names) - known):
        fix = f'did you mean "{nearest(name, sorted(known))}"?' if known else "remove it"
        raise HermeticError("X_CONFIG_INVALID", f'seq_scans has "{name}", which is no table', fix)


def _finding(code: str, lack: Lack, shape: str, at: str | None) -> HermeticError:
    name = lack.table.name
    keys = " or ".join(f"({wording.keys(index)})" for index in lack.indexes)
    what = "sorted to return a few" if code == "X_QUERY_SORT_UNSERVED" else "read to find some"
    shown = shape if len(shape) <= 600 else f"{shape[:100]} ... {shape[-500:]}"
    return HermeticError(
        code,
        f"{name} has no index on {keys}, so all the rows are {what}:\n{shown}",
        "\nand ".join(wording.fix(lack.table, index) for index in lack.indexes)
        + '\nor if it is meant: with hermetic.expected_seq_scan("why"):'
        + f'\nor if the table stays small, in exercise.py: seq_scans={{{json.dumps(name)}: "why"}}',
        at=at,
        meta={"key": f"{name} {keys}", "table": name, "shape": shape},
    )
