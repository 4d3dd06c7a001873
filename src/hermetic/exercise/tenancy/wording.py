"""Put crossings into words, and find the statement that lacks the tenant."""

import re
import textwrap
from dataclasses import dataclass

from hermetic.effects import leaves
from hermetic.errors import HermeticError
from hermetic.exercise.records import Seen, Subject
from hermetic.exercise.scale import line_to_show
from hermetic.exercise.tenancy.holdings import Crossing, Holdings
from hermetic.loops.recording import Sent

_MOST_LINES, _WIDEST = 5, 240
_COLUMNS = re.compile(r"^select\b.*?\bfrom\b", re.I | re.S)
_CONDITION = re.compile(r"\bwhere\b(.*)", re.I | re.S)
_MEANT = 'or, if it is meant: with hermetic.cross_tenant("why"):'


@dataclass(frozen=True)
class Breach:
    """One call of B's, and what it crossed."""

    leg: str
    seen: Seen
    crossings: list[Crossing]


def names(sql: str, table: str) -> bool:
    name = re.escape(table.rpartition(".")[2])
    pattern = rf'\b(?:from|join|update|into)\s+(?:"?\w+"?\.)?"?{name}"?(?![\w."])'
    return bool(re.search(pattern, sql, re.I))


def _unscoped(seen: Seen, crossings: list[Crossing], holdings: Holdings) -> Sent | None:
    """Of those that name a crossed table, the likeliest: it has no tenant in its condition, and it
    was given the key of A's row, as the one that finds the caller was not."""
    columns = {
        name
        for table in holdings.owned
        for key in table.parents
        if key.target is holdings.tenant
        for name in key.columns
    }
    found = []
    for sent in seen.statements:
        if named := [each for each in crossings if names(sent.sql, each.table)]:
            condition = "".join(_CONDITION.findall(sent.sql))
            scoped = not columns.isdisjoint(re.findall(r"\w+", condition))
            given = {str(content) for _, content in leaves("", sent.params)}
            keyed = any(each.key and given.issuperset(each.key) for each in named)
            found.append((scoped, named[0].table != crossings[0].table, not keyed, sent))
    return min(found, key=lambda each: each[:3])[3] if found else None


def _short(shape: str) -> str:
    return textwrap.shorten(
        _COLUMNS.sub("SELECT ... FROM", shape, count=1), _WIDEST, placeholder=" ..."
    )


def findings(subject: Subject, breaches: list[Breach], holdings: Holdings) -> list[HermeticError]:
    """One for each code, from the first call that showed it."""
    found: dict[str, HermeticError] = {}
    for breach in breaches:
        for code in dict.fromkeys(crossing.code for crossing in breach.crossings):
            if code not in found:
                found[code] = _finding(subject, code, breach, holdings)
    return list(found.values())


def _finding(subject: Subject, code: str, breach: Breach, holdings: Holdings) -> HermeticError:
    crossings = [crossing for crossing in breach.crossings if crossing.code == code]
    tables = list(dict.fromkeys(crossing.table for crossing in crossings))
    lines = list(dict.fromkeys(crossing.words for crossing in crossings))
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    sent = _unscoped(breach.seen, crossings, holdings)
    whose = "the caller's tenant" if subject.operation else "the job's tenant"
    if sent:
        table = next(table for table in tables if names(sent.sql, table))
        fix = f"limit {table} to {whose} in: {_short(sent.shape)}\n{_MEANT}"
    elif code == "X_TENANT_LEAK":
        fix = f"no statement read {tables[0]}, so it came from a cache or a view: add {whose} to its key"
    else:
        fix = f"look the row of {tables[0]} up within {whose} before using its id\n{_MEANT}"
    at = line_to_show(sent.at if sent else None, subject)
    if not at and subject.operation:
        at = subject.operation.handler.at
    return HermeticError(
        code,
        "\n".join([f"{subject.name}: tenant B, {breach.leg},", *lines]),
        fix,
        at=at,
        meta={"key": f"{subject.name}: {', '.join(sorted(tables))}", "tables": tables},
    )
