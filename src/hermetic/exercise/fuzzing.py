"""Send an operation its draws, and follow up each that is refused or fails.

A draw changes every field at once, so one field's refusal or crash would hide what the others do.
Such a draw is sent again with that field made plain.
"""

import re
from collections import deque
from collections.abc import Callable
from typing import Any

from hermetic.api import draws, validation
from hermetic.api.draws.shrinking import Path, at, differences, reverted, shrink
from hermetic.api.operations import Call, Operation
from hermetic.errors import HermeticError
from hermetic.exercise.defects import defect
from hermetic.exercise.records import Seen, Subject
from hermetic.exercise.refusals import got_through

Known = Callable[[Call], Seen | None]
Send = Callable[[Known, Call], Seen]
"""Takes a look-up and a draw. It binds ids over the draw, and sends that in a checkpoint, unless
the look-up already has its result."""

_Parts = dict[str, Any]


class Search:
    def __init__(self, subject: Subject, operation: Operation, send: Send) -> None:
        self.subject, self.operation, self._send = subject, operation, send
        self.findings: dict[object, HermeticError] = {}
        self.sent: dict[str, Seen] = {}
        self._left_alone: set[Path] = set()
        """Fields that are bound, or that are refused or crash even with a plain value."""
        self._settled: set[tuple[Path, str]] = set()
        self._culprits: dict[object, list[Path]] = {}

    def run(self, runs: int, *, thrifty: bool, plain: Seen | None = None) -> None:
        """`thrifty` skips a draw in which no field has a new value, and follows up less."""
        self._drawn, lacking = draws.drawable(self.operation)
        self._minimal = vars(draws.minimal_call(self._drawn))
        self._full = vars(draws.full_call(self._drawn))
        if plain:
            self.sent[repr(vars(plain.call))] = plain
        self._plain = plain or self._attempt(self._minimal)
        self._shrinks = 12 if thrifty else 100
        if found := defect(self.subject, self._plain):
            self.findings[found.meta["key"]] = found
        if unbound := [name for name in lacking if self._plain.call.flat().get(name) is None]:
            raise draws.drift(self.operation, unbound)
        drawn = draws.calls(self._drawn, draws.seed_of(self.subject.name), runs, brief=thrifty)
        queue, done = deque([self._full, *map(vars, drawn)]), [self._minimal]
        most = runs // 2 + 1 if thrifty else 3 * runs
        # Where there is one defect there tend to be more, and each has hidden the rest of a draw.
        while queue and len(done) <= most + 4 * len(self.findings):
            parts = self._without(queue.popleft(), self._left_alone)
            values = {(field, repr(at(parts, field))) for field in self._changed(parts)}
            if parts not in done and (values - self._settled or not thrifty):
                done.append(parts)
                queue += self._follow_up(parts, self._attempt(parts), values)

    @property
    def reached(self) -> int:
        return sum(got_through(self.operation, s) and not s.refusals for s in self.sent.values())

    def _attempt(self, parts: _Parts) -> Seen:
        seen = self._send(lambda call: self.sent.get(repr(vars(call))), Call(**parts))
        self.sent[repr(vars(seen.call))] = seen
        return seen

    def _changed(self, parts: _Parts) -> list[Path]:
        return [*differences(parts, self._minimal, 2)]

    def _without(self, parts: _Parts, fields: Any) -> Any:
        """Unchanged where the schema would refuse the result."""
        less = reverted(parts, [f for f in self._changed(parts) if f in fields], self._minimal)
        return less if self._is_legal(less) else parts

    def _follow_up(self, parts: _Parts, seen: Seen, values: set[tuple[Path, str]]) -> list[_Parts]:
        """What else to send, because of this answer."""
        changed, sent, plain = self._changed(parts), vars(seen.call), vars(self._plain.call)
        self._left_alone |= {f for f in changed if at(parts, f) != at(sent, f) == at(plain, f)}
        found = defect(self.subject, seen)
        if found and found.meta["key"] not in self.findings:
            self._shrink(parts, found)
        always = found and found.meta["key"] not in self._culprits  # Even plain input shows it.
        if got_through(self.operation, seen) or always:
            self._settled |= values
            return []
        if found:
            blamed = [f for f in self._culprits.get(found.meta["key"], ()) if f in changed]
        else:
            words = set(re.findall(r"[\w-]+", seen.answer.body[:100_000].decode(errors="replace")))
            words = {name for name, _ in seen.answer.invalid} or words
            blamed = [field for field in changed if field[-1] in words]
        self._settled |= {(field, value) for field, value in values if field in blamed}
        if not found and parts == self._without(self._full, self._left_alone):
            self._left_alone |= set(blamed)
        if blamed:
            return [self._without(parts, blamed)]
        free = [field for field in changed if field not in self._left_alone]
        halves = free[: len(free) // 2], free[len(free) // 2 :]
        if len(free) < 2:
            self._settled |= values
        return [self._without(parts, half) for half in halves] if len(free) > 1 else []

    def _shrink(self, parts: _Parts, found: HermeticError) -> None:
        key, most = found.meta["key"], len(self.sent) + self._shrinks
        self.findings[key] = found

        def fails(smaller: _Parts) -> bool:
            if len(self.sent) >= most or smaller == self._minimal or not self._is_legal(smaller):
                return False
            again = defect(self.subject, self._attempt(smaller))
            if again and again.meta["key"] == key:
                self.findings[key] = again
                return True
            return False

        self._culprits[key] = self._changed(shrink(parts, self._minimal, self._full, fails))

    def _is_legal(self, parts: _Parts) -> bool:
        body = self._drawn.body
        return (not body or not validation.problems(body.schema, parts["body"])) and all(
            draws.can_send(each, value) and not validation.problems(each.schema, value)
            for each in self._drawn.parameters
            for name, value in parts[each.place].items()
            if name == each.name
        )
