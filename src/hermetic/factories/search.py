"""Backtrack over columns that checks tie together, with ever more of each one's options."""

from collections.abc import Iterator, Mapping
from itertools import islice

from hermetic.database.catalog import Check
from hermetic.factories.judging import Judge, Values

MOST_TRIES = 20_000
_WIDTHS = (1, 2, 4, 12, 400)


class Search:
    def __init__(
        self,
        judge: Judge,
        checks: Mapping[str, list[Check]],
        options: Mapping[str, Iterator[str | None]],
        given: Values,
    ) -> None:
        self._judge, self._options, self._row = judge, options, dict(given)
        self._names, self._tries = list(options), 0
        self._found: dict[str, list[str | None]] = {name: [] for name in options}
        self._due: dict[str, list[Check]] = {}
        later = set(options)
        for name in options:
            later.remove(name)
            self._due[name] = [
                k for k in checks[name] if len(k.columns) > 1 and later.isdisjoint(k.columns)
            ]

    def run(self) -> Values | None:
        for width in _WIDTHS:
            for name, found in self._found.items():
                found += islice(self._options[name], width - len(found))
            if self.hopeless:
                break
            if self._place(0) is None:
                return {name: self._row[name] for name in self._names}
        return None

    @property
    def hopeless(self) -> list[str]:
        """The columns for which no value passes even their own checks."""
        return [name for name, found in self._found.items() if not found]

    def _place(self, at: int) -> set[str] | None:
        """None once all are placed, or else the columns whose values stand in the way."""
        if at == len(self._names):
            return None
        row, name, passes = self._row, self._names[at], self._judge.passes
        blamed: set[str] = set()
        for value in self._found[name]:
            row[name] = value
            self._tries += 1
            if self._tries > MOST_TRIES:
                return set()
            failed = (k for k in self._due[name] if not passes(k, tuple(map(row.get, k.columns))))
            if check := next(failed, None):
                blamed.update(check.columns)
            elif (further := self._place(at + 1)) is None or name not in further:
                return further
            else:
                blamed |= further
        return blamed
