"""The `statements` fixture's object."""

import re
from collections import Counter
from dataclasses import dataclass

from hermetic import redact
from hermetic.database.observer import Seen
from hermetic.errors import HermeticError
from hermetic.loops import shapes, verdicts


@dataclass(frozen=True)
class Statement:
    sql: str
    shape: str
    at: str | None


class Statements:
    """What the test's body has sent to Postgres so far, through any driver."""

    def __init__(self, eager_load: verdicts.EagerLoad) -> None:
        self._eager_load = eager_load
        self._seen: list[Seen] = []

    def all(self) -> list[Statement]:
        lines = (
            ("{}:{}".format(*s[1][0]) if s[1] else None, verdicts.text(s)) for s in self._seen[:]
        )
        return [Statement(redact.statement(sql), shapes.shape(sql), at) for at, sql in lines]

    def count(self, pattern: str | re.Pattern[str] | None = None) -> int:
        """Of those that hold this text in any case, or that a compiled pattern finds."""
        found = (
            pattern
            if isinstance(pattern, re.Pattern)
            else re.compile(re.escape(pattern or ""), re.I)
        )
        return sum(bool(found.search(verdicts.text(seen))) for seen in self._seen[:])

    def shapes(self) -> dict[str, int]:
        """Each shape with its count, the most frequent first."""
        return dict(
            Counter(shapes.shape(verdicts.text(seen)) for seen in self._seen[:]).most_common()
        )

    def verdicts(self) -> list[HermeticError]:
        return verdicts.find(self._seen[:], self._eager_load)
