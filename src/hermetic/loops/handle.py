"""The `statements` fixture's object."""

import re
from collections import Counter
from dataclasses import dataclass

from hermetic import redact
from hermetic.errors import HermeticError
from hermetic.loops import verdicts
from hermetic.loops.recording import Recording


@dataclass(frozen=True)
class Statement:
    sql: str
    shape: str
    at: str | None


class Statements:
    """What the test's body has sent to Postgres so far, through any driver."""

    def __init__(
        self, recording: Recording, eager_loads: verdicts.EagerLoads, test_file: str
    ) -> None:
        self._recording, self._eager_loads = recording, eager_loads
        self._test_file = test_file

    def all(self) -> list[Statement]:
        return [Statement(redact.statement(s.sql), s.shape, s.at) for s in self._recording]

    def count(self, pattern: str | re.Pattern[str] | None = None) -> int:
        """Of those that hold this text in any case, or that a compiled pattern finds."""
        if not isinstance(pattern, re.Pattern):
            pattern = re.compile(r"\s+".join(map(re.escape, re.split(r"\s+", pattern or ""))), re.I)
        return sum(bool(pattern.search(sent.sql)) for sent in self._recording)

    def shapes(self) -> dict[str, int]:
        """Each shape with its count, the most frequent first."""
        return dict(Counter(sent.shape for sent in self._recording).most_common())

    def verdicts(self) -> list[HermeticError]:
        return verdicts.find(self._recording.seen[:], self._eager_loads, self._test_file)
