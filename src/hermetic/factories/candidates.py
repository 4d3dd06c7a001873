"""Values that might pass a column's checks, guessed from the constants in those checks."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise, permutations

from hermetic.database.catalog import STRING, Column, Type
from hermetic.factories import patterns, values
from hermetic.factories.values import Maker

_NUMBER = re.compile(r"(?<![\w.$])-?\d+(?:\.\d+)?(?![\w.])")
_MOST_NUMBERS = 12
_LONGEST_PADDING = 10_000


@dataclass(frozen=True)
class Constants:
    strings: tuple[str, ...]
    numbers: tuple[Decimal, ...]

    @classmethod
    def within(cls, expressions: Iterable[str], more: Iterable[str] = ()) -> "Constants":
        sql = " ".join(expressions)
        strings = [*(found.replace("''", "'") for found in STRING.findall(sql)), *more]
        # The members of an array literal count too.
        strings += [part.strip('"') for s in strings if s[:1] == "{" for part in s[1:-1].split(",")]
        numbers = _NUMBER.findall(STRING.sub(" ", sql)) + list(filter(_NUMBER.fullmatch, strings))
        return cls(tuple(dict.fromkeys(strings)), tuple(dict.fromkeys(map(Decimal, numbers))))

    @property
    def sizes(self) -> list[int]:
        counts = (int(number) for number in self.numbers[:_MOST_NUMBERS])
        return [size + more for size in counts if 0 <= size < _LONGEST_PADDING for more in (0, 1)]


def varying(
    column: Column,
    constants: Constants,
    n: int,
    stem: str,
    epoch: datetime,
    kind: Type | None = None,
) -> Iterator[str]:
    """Those that differ from row to row, the plainest first."""
    kind = kind or column.type
    make = values.maker(kind, column.modifier, column.cast, epoch)
    if make is None:
        yield from (str(n), f"{stem}{n}")
    elif not values.pool(kind):
        yield make(n, stem)
        if kind.category == "S":
            yield from _texts(make(n, stem), constants, n)
        elif kind.category == "N":
            yield from _numbers(kind, constants, n)
        elif kind.category == "D":
            yield from _times(kind, constants, n, epoch)
        elif kind.category == "T":
            yield from (f"{n} seconds", f"{n + 1} days", f"-{n} days", f"{n} years")
        elif kind.name in ("json", "jsonb"):
            yield from map(json.dumps, _documents(constants, n, stem))
        elif kind.name == "bytea":
            yield from (make(n, stem).rjust(size, "a")[-size:] for size in constants.sizes)
        elif kind.name == "hstore":
            keys = dict.fromkeys(constants.strings)
            yield from (values.encode(column, dict.fromkeys(keys, to)) or "" for to in (n, *keys))
        elif kind.name == "ltree":
            yield from (".".join([make(n, stem)] * size) for size in constants.sizes)
            yield from (f"{text.removesuffix('.*')}.{make(n, stem)}" for text in constants.strings)
        elif kind.inner and kind.kind != "m":
            inner = [
                *varying(column, constants, n, stem, epoch, kind.inner),
                *fixed(kind.inner, constants),
            ]
            yield from _containers(kind, list(dict.fromkeys(inner)), constants)
        yield from _later(make, n, stem)


def fixed(kind: Type, constants: Constants) -> list[str]:
    """Those that are the same for every row."""
    if kind.category == "N":
        return _as_numbers(kind, [*constants.numbers, Decimal(0)])
    empty = ("{}", "[]", "") if kind.category in "AUS" else ()
    return [*(values.pool(kind) or (*constants.strings, *empty))]


def _later(make: Maker, n: int, stem: str) -> Iterator[str]:
    """For a column that must exceed, or differ from, its neighbours."""
    return (make(n + more, stem) for more in (1, 2, 3, 7))


def _texts(word: str, constants: Constants, n: int) -> Iterator[str]:
    for text in constants.strings:
        if re.search(r"[\^$\[\\*+?{|]", text) and (parsed := patterns.parse(text)):
            yield from (patterns.sample(parsed, n, times) for times in (3, 1, 0, *constants.sizes))
        if "%" in text or "_" in text:  # As a pattern for LIKE.
            yield re.sub(r"\\(.)|([%_])", lambda m: m[1] or (word if m[2] == "%" else "x"), text)
    for size in constants.sizes:
        yield from (
            word.rjust(size, "a")[-size:],
            str(n).zfill(size),
            word.upper().rjust(size, "A")[-size:],
        )
    yield from (
        word.upper(),
        word.title(),
        str(n),
        f"{word}@example.test",
        f"https://example.test/{word}",
    )
    for text in constants.strings[:_MOST_NUMBERS]:
        yield from (text + word, word + text + word, word + text)


def _numbers(kind: Type, constants: Constants, n: int) -> list[str]:
    edges = constants.numbers[:_MOST_NUMBERS]
    near = [edge + step for step in (n - 1, n, 1 - n, -n) for edge in edges]
    between = [low + (high - low) / (n + 1) for low, high in pairwise(sorted(edges))]
    around = [low + (n - 1) % (high - low + 1) for low, high in pairwise(sorted(edges))]
    beyond = [sum(edges, Decimal(n))]
    return _as_numbers(
        kind, [*near, *around, *between, *beyond, *(edge * n for edge in edges), Decimal(-n)]
    )


def _as_numbers(kind: Type, numbers: list[Decimal]) -> list[str]:
    return [str(int(number)) if values.largest(kind) else f"{number:f}" for number in numbers]


def _times(kind: Type, constants: Constants, n: int, epoch: datetime) -> Iterator[str]:
    of_day = kind.name in ("time", "timetz")
    step, edges = timedelta(days=1) if kind.name == "date" else timedelta(seconds=1), []
    for text in constants.strings:
        with suppress(ValueError):
            edges.append(datetime.fromisoformat(f"2000-01-01 {text}" if of_day else text))
    if not of_day:  # For a rule on the day of the month or of the week.
        year, month = divmod(epoch.month + n - 1, 12)
        edges.append(datetime(min(epoch.year + year, 9999), month + 1, 1, tzinfo=epoch.tzinfo))
        edges += (epoch + timedelta(days=days) for days in range(7))
    spans = [timedelta(hours=1), *(timedelta(days=days) for days in (1, 40, 400, 10_000))]
    for edge in (*edges, epoch, *(epoch + span * sign for span in spans for sign in (1, -1))):
        for steps in (n - 1, n, -n):
            with suppress(OverflowError):
                yield str((edge + step * steps).timetz() if of_day else edge + step * steps)


def _documents(constants: Constants, n: int, stem: str) -> Iterator[object]:
    words, word = constants.strings[:_MOST_NUMBERS], f"{stem}{n}"
    yield from ([n], word, n, True, *([n] * size for size in constants.sizes))
    for member in (word, n, [n], {}, True, *words):
        yield dict.fromkeys(words, member) | {"n": n}


def _containers(kind: Type, inner: list[str], constants: Constants) -> Iterator[str]:
    if kind.kind == "r":
        ends = [*zip(inner, inner, strict=True), *permutations(inner[: 2 * _MOST_NUMBERS], 2)]
        yield from (f"[{values.array(pair)[1:-1]}]" for pair in ends)
        return
    for one in inner:
        yield from (values.array([one] * size) for size in (1, *constants.sizes))
