"""Statements that an operation sends more often as its tables grow."""

import linecache
import re
from collections import Counter
from typing import Any

from hermetic import callsite
from hermetic.database import observer
from hermetic.errors import HermeticError
from hermetic.exercise.records import Seen, Subject, Verdict
from hermetic.loops import shapes, verdicts
from hermetic.loops.recording import Sent

Counts = dict[str, Any]
"""JSON with no value from a row, so that one process can count and another judge."""

LEAST_GROWTH = 2
"""One more statement is a second page, or a count that a short first page had spared."""
_PASSES_ON = re.compile(r"\b(?:get_response|call_next|self\.(?:wsgi_)?app)\(")

eager_loads: verdicts.EagerLoads = lambda table, columns: ()  # noqa: E731 (integrations replace it)


def counts(seen: Seen | None) -> Counts:
    """Takes None for a subject that was not reached."""
    if seen is None or seen.answer.status >= 400:
        return {"answered": False, "shapes": {}}
    counted = [sent for sent in seen.statements if not sent.excused and shapes.tables(sent.shape)]
    found: dict[str, dict[str, Any]] = {}
    for shape, count in Counter(sent.shape for sent in counted).items():
        found[shape] = {"count": count}
        if count >= LEAST_GROWTH:
            found[shape] |= _advice(seen.statements, [s for s in counted if s.shape == shape])
    return {"answered": True, "shapes": found}


def _advice(statements: list[Sent], alike: list[Sent]) -> dict[str, str | None]:
    """What would be said of the line that sends most of them, were its loop a long one."""
    stack = Counter(sent.stack for sent in alike).most_common(1)[0][0]
    first = next(sent for sent in alike if sent.stack == stack)
    before = statements[: next(n for n, sent in enumerate(statements) if sent is first)]
    heard: list[observer.Seen] = [
        (sent.sql, sent.stack, "a request", sent is not first, None, sent.driver, False)
        for sent in (*before, *[first] * verdicts.THRESHOLD)
    ]
    for loop in verdicts.find(heard, eager_loads):
        return {"at": loop.at, "fix": loop.fix, "shown": loop.cause.partition("\n")[2]}
    return {}  # The pages of a bulk write.


def judge(subject: Subject, at_2: Counts, at_8: Counts) -> Verdict:
    for rows, each in ((2, at_2), (8, at_8)):
        if not each["answered"]:
            return Verdict("unproven", note=f"it was not reached with {rows} rows")
    findings = []
    for shape, more in at_8["shapes"].items():
        fewer = at_2["shapes"].get(shape, {"count": 0})["count"]
        if more["count"] - fewer >= LEAST_GROWTH and "fix" in more:
            findings.append(
                HermeticError(
                    "X_QUERY_SCALES_WITH_ROWS",
                    f"this ran {more['count']} times with 8 rows in each table, against {fewer} "
                    f"with 2:\n{more['shown']}",
                    more["fix"],
                    at=line_to_show(more["at"], subject),
                    meta={"key": _key(shape, more["fix"]), "shape": shape},
                )
            )
    totals = [sum(shape["count"] for shape in each["shapes"].values()) for each in (at_2, at_8)]
    return Verdict(
        "grows" if findings else "flat",
        findings,
        "statements: {} with 2 rows, {} with 8".format(*totals),
        {"at_2": totals[0], "at_8": totals[1]},
    )


def _key(shape: str, fix: str) -> str:
    """It outlasts a new column, which the shape does not. Two models' loops are two causes."""
    whose = "".join(f" for {model}" for model in re.findall(r"the query for (\w+)", fix)[:1])
    by = ", ".join(dict.fromkeys(shapes.lookups(shape)))
    verb = "reads" if shapes.reads(shape) else "writes"
    return f"{verb} {shapes.tables(shape)[0]}" + (f" by {by}" if by else "") + whose


def line_to_show(at: str | None, subject: Subject) -> str | None:
    """The handler's, if a framework sent the statement with only middleware of the app's below."""
    file, _, line = (at or "").rpartition(":")
    if at and not _PASSES_ON.search(linecache.getline(file, int(line))):
        return at
    code = subject.operation and subject.operation.handler.code
    if not code or callsite.is_library(code.co_filename):
        return None
    return f"{code.co_filename}:{code.co_firstlineno}"
