"""Put crossings into words, and find the statement that lacks the tenant."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from hermetic import callsite
from hermetic.errors import HermeticError
from hermetic.exercise.records import Seen, Subject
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


def _unscoped(statements: Iterable[Sent], tables: list[str], holdings: Holdings) -> Sent | None:
    """The first that names one of the tables, and no column for the tenant in its condition."""
    columns = {
        name
        for table in holdings.owned
        for key in table.parents
        if key.target is holdings.tenant
        for name in key.columns
    }
    found = []
    for sent in statements:
        if any(names(sent.sql, table) for table in tables):
            condition = "".join(_CONDITION.findall(sent.sql))
            scoped = not columns.isdisjoint(re.findall(r"\w+", condition))
            found.append((scoped, not names(sent.sql, tables[0]), sent))
    return min(found, key=lambda each: each[:2])[2] if found else None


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
    sent = _unscoped(breach.seen.statements, tables, holdings)
    whose = "the caller's tenant" if subject.operation else "the job's tenant"
    if sent:
        table = next(table for table in tables if names(sent.sql, table))
        fix = f"limit {table} to {whose} in: {_short(sent.shape)}\n{_MEANT}"
    elif code == "X_TENANT_LEAK":
        fix = f"no statement read {tables[0]}, so it came from a cache or a view: add {whose} to its key"
    else:
        fix = f"look the row of {tables[0]} up within {whose} before using its id\n{_MEANT}"
    at = sent and sent.at
    if not at and subject.operation and (handler := subject.operation.handler.code):
        own = not callsite.is_library(handler.co_filename)
        at = f"{handler.co_filename}:{handler.co_firstlineno}" if own else None
    return HermeticError(
        code,
        "\n".join([f"{subject.name}: tenant B, {breach.leg},", *lines]),
        fix,
        at=at or None,
        meta={"key": f"{subject.name}: {', '.join(sorted(tables))}", "tables": tables},
    )
