"""A plan as the tables that it scans, and the conditions on each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from hermetic.exercise.plans import terms
from hermetic.exercise.plans.terms import Term

Node = Mapping[str, Any]
_CONDITIONS = ("Filter", "Join Filter", "Index Cond", "Recheck Cond", "Hash Cond", "Merge Cond")


@dataclass(frozen=True)
class Table:
    """A partition has the name of the table that it is part of."""

    name: str
    sql: str
    indexes: list[dict[str, Any]]
    parts: list[str]
    """The columns that it is partitioned by."""
    flags: list[str]
    strings: list[str]
    parents: dict[str, str]
    """The table that each column refers to."""

    def serves(self, term: Term) -> bool:
        """Whether an index of all its rows begins with the term's key."""
        methods = {
            index["method"]
            for index in self.indexes
            if terms.key(index["keys"][0]) == term.key and not index["condition"]
        }
        if term.kind in ("pattern", "contains"):
            methods -= {"btree", "hash"}
        return bool(methods) or term.column in self.parts


Tables = Mapping[tuple[str, str], Table]


@dataclass(eq=False)
class Scan:
    alias: str
    table: Table
    fences: tuple[int, ...]
    """The subqueries and outer joins that it is within. What is inside one narrows nothing outside."""
    repeated: bool
    """Whether it is in a subquery that runs for each row."""
    whole: bool = True
    led_by: frozenset[str] = frozenset()
    """If it is not whole, the aliases whose rows it is looked up by."""
    terms: list[Term] = field(default_factory=list)
    choices: list[list[list[Term]]] = field(default_factory=list)
    """Each OR whose every arm has terms on this table, as those arms."""


class Plan:
    def __init__(self, top: Node, tables: Tables) -> None:
        self.top, self._tables = top, tables
        self.scans: dict[str, Scan] = {}
        self._conditions: list[str] = []
        self._walk(top, (), repeated=False)
        for condition in dict.fromkeys(self._conditions):
            arms = [self._terms(arm) for arm in terms.split(condition, "OR")]
            for scan in self.scans.values():
                own = [[term for term in arm if term.alias == scan.alias] for arm in arms]
                if len(own) == 1:
                    scan.terms += own[0]
                elif all(own := [[term for term in arm if not term.others] for arm in own]):
                    scan.choices.append(own)

    def _terms(self, condition: str) -> list[Term]:
        """But for those on a flag, which half of the rows may have."""
        found = []
        for term in (term for part in terms.split(condition, "AND") for term in terms.of(part)):
            if (scan := self.scans.get(term.alias)) and term.column not in scan.table.flags:
                is_kept = term.cast and term.column not in scan.table.strings
                found.append(replace(term, key=term.cast) if is_kept else term)
        return found

    def _walk(self, node: Node, fences: tuple[int, ...], *, repeated: bool) -> None:
        table = self._tables.get((node.get("Schema", ""), node.get("Relation Name", "")))
        if table and node["Node Type"].endswith("Scan"):
            scan = self.scans[node["Alias"]] = Scan(node["Alias"], table, fences, repeated)
            scan.whole = not self._is_narrow(node, table)
            used = node.get("Recheck Cond") or node.get("Index Cond", "")
            scan.led_by = frozenset(alias for alias, _ in terms.columns(used)) - {scan.alias}
        for name in _CONDITIONS:
            self._conditions += terms.split(node[name], "AND") if name in node else []
        for child in node.get("Plans", ()):
            role, join = child["Parent Relationship"], node.get("Join Type", "Inner")
            kept = "Inner" if join.startswith("Right") else "Outer"
            optional = join == "Full" or (not join.endswith(("Inner", "Semi")) and role != kept)
            fenced = optional or role in ("SubPlan", "InitPlan", "Member", "Subquery")
            inside = (*fences, id(child)) if fenced else fences
            self._walk(child, inside, repeated=repeated or role == "SubPlan")

    def _is_narrow(self, node: Node, table: Table) -> bool:
        """A B-tree that is searched without its first column is read from end to end."""
        if index := next((i for i in table.indexes if i["name"] == node.get("Index Name")), None):
            condition = node.get("Index Cond", "")
            if index["condition"] or (condition and index["method"] != "btree"):
                return True
            first = re.escape(terms.key(index["keys"][0]))
            parts = terms.split(condition, "AND")
            return any(re.match(rf"(?:ROW)?\(*{first}[ ),]", terms.key(part)) for part in parts)
        below = [c for c in node.get("Plans", ()) if c["Node Type"].startswith("Bitmap")]
        if not below:
            return str(node["Node Type"]).startswith(("Tid", "Sample"))
        enough = all if node["Node Type"] == "BitmapOr" else any
        return enough(self._is_narrow(child, table) for child in below)
