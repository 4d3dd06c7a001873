"""Assertions that held in two runs with different ids, drawn values and times."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

from hermetic import redact
from hermetic.database.changes import Change
from hermetic.database.rows import Row
from hermetic.exercise import words
from hermetic.scaffolds import source
from hermetic.scaffolds.bench import Bench
from hermetic.scaffolds.scenes import Take
from hermetic.scaffolds.source import Code

ANY = Code("ANY")
_MOST_ITEMS, _MOST_KEYS, _LONGEST_TEXT, _MOST_COLUMNS, _MOST_CHANGES, _DEEPEST = 5, 30, 200, 3, 4, 6
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")


class Expecting:
    def __init__(self, first: Mapping[str, Row], second: Mapping[str, Row]) -> None:
        self._cells = [
            (name, column, row[column], second[name][column])
            for name, row in reversed([*first.items()])
            for column in Row.keys(row)
            if row[column] is not None
        ]

    def of(self, key: str, one: Any, other: Any, depth: int = 0) -> Any:
        """The value, with a row's column or ANY wherever it was not the same both times."""
        if type(one) is not type(other) or depth > _DEEPEST:
            return ANY
        if isinstance(one, str | dict | list) and redact.value(key, "") == redact.MASK:
            return ANY
        if isinstance(one, dict):
            if one.keys() != other.keys() or len(one) > _MOST_KEYS:
                return ANY
            return {name: self.of(str(name), one[name], other[name], depth + 1) for name in one}
        if isinstance(one, list):
            if len(one) != len(other) or len(one) > _MOST_ITEMS:
                return ANY
            return [self.of(key, *pair, depth + 1) for pair in zip(one, other, strict=True)]
        if not isinstance(one, str | int | float | Decimal | UUID | None):
            return ANY
        if isinstance(one, str) and (redact.text(redact.url(one)) != one or _INSTANT.search(one)):
            return ANY
        if found := self._column(key, one, other):
            return found
        if isinstance(one, str) and len(one) > _LONGEST_TEXT:
            return ANY
        if one == other:
            return one
        return self._within(one, other) if isinstance(one, str) else ANY

    def _column(self, key: str, one: Any, other: Any) -> Code | None:
        """A value that did not vary is taken for a column's only if it has that name."""
        ranked = sorted(
            self._cells,
            key=lambda cell: (cell[1].endswith("_id"), words.snake(key) != words.snake(cell[1])),
        )
        for name, column, first, second in ranked:
            if one != other or words.snake(key) == words.snake(column):
                if type(one) is type(first) and (first, second) == (one, other):
                    return source.column(name, column)
                if (str(first), str(second)) == (one, other):
                    return Code(f"str({source.column(name, column)})")
        return None

    def _within(self, one: str, other: str) -> Code:
        """Text that is the same but for the columns in it."""
        cells = {
            str(second): (source.column(name, column), str(first))
            for name, column, first, second in sorted(self._cells, key=lambda c: c[1] == "id")
            if first != second and second not in (None, "") and not isinstance(second, date)
        }
        sought = "|".join(map(re.escape, sorted(cells, key=len, reverse=True))) or "(?!)"
        pieces = list(enumerate(re.split(rf"(?<![^\W_])({sought})(?![^\W_])", other)))
        if "".join(cells[piece][1] if at % 2 else piece for at, piece in pieces) != one:
            return ANY
        return source.joined(cells[piece][0] if at % 2 else piece for at, piece in pieces)

    def address(self, actual: str, one: str, other: str) -> list[str]:
        """All of it, or else the segments before the first that differs by chance."""
        if whole := self.equal(actual, one, other):
            return whole
        ones, others = one.split("/"), other.split("/")
        starts = (
            ("/".join([*ones[:n], ""]), "/".join([*others[:n], ""]))
            for n in range(len(ones) - 1, 1, -1)
        )
        found = (wanted for pair in starts if (wanted := self.of("", *pair)) is not ANY)
        return [f"assert {actual}.startswith({source.literal(each)})" for each in found][:1]

    def among(self, actual: str, one: Any, other: Any) -> list[str]:
        """Of a list, or of a page of one, that it has our items, whatever else it has."""
        wanted = self.of("", one, other)
        parts = (
            wanted.items() if isinstance(wanted, dict) and "id" not in wanted else [(None, wanted)]
        )
        return [
            f"assert {source.literal(item)} in {actual}{'' if key is None else source.literal([key])}"
            for key, items in parts
            if isinstance(items, list)
            for item in items
            if isinstance(item, dict)
        ]

    def equal(self, actual: str, one: Any, other: Any) -> list[str]:
        wanted = self.of("", one, other)
        if wanted is ANY:
            return []
        operator = "is" if isinstance(wanted, bool | None) else "=="
        return [f"assert {actual} {operator} {source.literal(wanted)}"]


def effects(bench: Bench, first: Take, second: Take) -> list[str]:
    """Of the rows written, the mail, the requests and the enqueues."""
    expecting, lines = Expecting(first.rows, second.rows), list[str]()

    def both(kind: str) -> list[list[Any]]:
        return [[e.source for e in t.seen.effects if e.kind == kind] for t in (first, second)]

    for kind in ("insert", "update", "delete"):
        for one, other in list(zip(*both(kind), strict=False))[:_MOST_CHANGES]:
            if one.table == other.table and one.table in bench.catalog.tables:
                lines += _stored(bench, expecting, one, other)
    listings = {
        "mail": ("[(list(sent.recipients), sent.subject) for sent in mail.outbox]", _of_mail),
        "request": ("[(sent.method, sent.url) for sent in network.requests]", _of_request),
        "enqueue": ("sorted(job.name for job in jobs.queued())", lambda job: job.name),
    }
    for kind, (actual, read) in listings.items():
        ones, others = ([read(each) for each in side] for side in both(kind))
        if kind == "enqueue":
            ones, others = sorted(ones), sorted(others)
        if ones:
            wanted = expecting.of("", ones, others)
            wanted = [ANY] * len(ones) if wanted is ANY else wanted
            wanted = [tuple(each) if isinstance(each, list) else each for each in wanted]
            lines.append(f"assert {actual} == {source.literal(wanted)}")
    return list(dict.fromkeys(lines))


def _of_mail(message: Any) -> list[Any]:
    return [list(message.recipients), message.subject]


def _of_request(request: Any) -> list[Any]:
    return [request.method, request.url]


def _stored(bench: Bench, expecting: Expecting, one: Change, other: Change) -> Iterator[str]:
    table = bench.catalog.tables[one.table]
    before, after = dict(one.before or ()), dict(one.after or ())
    row, twin = after or before, dict(other.after or other.before or ())
    columns = [c for c in row if c in table.columns and table.columns[c].type.category in "SNBEU"]
    known = {c: expecting.of(c, row[c], twin[c]) for c in columns if row[c] is not None}
    known = {
        c: to
        for c, to in known.items()
        if to is not ANY and "json" not in table.columns[c].type.name
    }
    keys = {name: known[name] for name in one.key if name in known}
    filled: list[str] = []
    if one.kind == "insert":
        given = sorted(known, key=lambda name: table.columns[name].default is not None)
        chosen = {
            c: known[c] for c in [c for c in given if not table.columns[c].volatile][:_MOST_COLUMNS]
        }
    else:
        changed = [c for c in after if repr(after[c]) != repr(before[c])][:_MOST_COLUMNS]
        chosen = keys | {name: known[name] for name in changed if name in known}
        filled = [c for c in changed if c not in known and None in (before[c], after[c])]
        if not keys or (changed and chosen == keys and not filled):
            return
    tests = [f"{bench.identifier(name)} = %s" for name in chosen]
    tests += [f"{bench.identifier(c)} is {'not ' * (after[c] is not None)}null" for c in filled]
    query = f"select * from {bench.table(table.name)}{' where ' * bool(tests)}{' and '.join(tests)}"
    reader = "db.admin.sql" if bench.hides_rows(table) else "db.sql"
    query = query if chosen else query.replace("%%", "%")
    found = source.call(reader, query, *chosen.values())
    yield f"assert {'not ' * (one.kind == 'delete')}{found}"
