"""Search for a call that gets through to an operation's or a job's own work."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from hermetic.api.declaration import Off
from hermetic.api.operations import Answer
from hermetic.errors import HermeticError
from hermetic.exercise import complaints, contracts, unreached
from hermetic.exercise.recipes import Recipe
from hermetic.exercise.records import A, Reach, Seen, Subject
from hermetic.exercise.repair import Repairs

if TYPE_CHECKING:
    from hermetic.exercise.world import World

MOST_ATTEMPTS = 14
_SIGN_IN = re.compile(r"log_?-?in|sign_?-?in|[?&](next|redirect\w*|return\w*)=", re.I)
_DENIED, _NOT_FOUND, _REFUSED, _SEALED, _CRASHED, _SENT_BACK, _REACHED = range(7)


def is_denial(answer: Answer) -> bool:
    redirected = 300 <= answer.status < 400 and _SIGN_IN.search(answer.headers.get("location", ""))
    return answer.status in (401, 403) or bool(redirected)


def _progress(seen: Seen) -> int:
    answer = seen.answer
    if is_denial(answer):
        return _DENIED
    if answer.status < 400:
        return _SENT_BACK if complaints.of(answer) else _REACHED
    if seen.refusals:
        return _SEALED
    if answer.status >= 500:
        return _CRASHED if unreached.status(answer) >= 500 else _REFUSED
    return _NOT_FOUND if answer.status == 404 else _REFUSED


class Search:
    """Depth first, and from nothing but this subject's own attempts, so it ends alike when alone."""

    def __init__(self, world: "World", subject: Subject) -> None:
        self._world, self._subject = world, subject
        self._inputs = world.inputs(subject)
        self._repairs = Repairs(world.binder, self._inputs)
        self._answers: set[tuple[object, ...]] = set()
        self._climbing: list[object] = []
        """The inputs that are tried in each seat."""

    def run(self) -> Reach:
        if isinstance(self._world.exercise.override(self._subject.name), Off):
            return Reach("off")
        waiting = [self._inputs.first()]
        made: list[tuple[Recipe, Seen]] = []
        while waiting and len(made) < MOST_ATTEMPTS:
            # Whatever else may work comes before an actor who crosses tenants.
            recipe = waiting.pop(next((n for n, r in enumerate(waiting) if not r.platform_wide), 0))
            if any(_same(recipe, old) for old, _ in made):
                continue
            try:
                seen = self._attempt(recipe)
            except HermeticError as error:
                if error.code not in unreached.OF_ONE_SUBJECT:
                    raise
                return Reach("unreached", recipe, None, [error])
            made.append((recipe, seen))
            if _progress(seen) == _REACHED:
                better = self._repairs.watched(recipe, seen, failed=False)
                waiting = [better] if better is not recipe else []
            else:
                waiting[:0] = self._next(recipe, seen)
        return self._verdict(made)

    def _attempt(self, recipe: Recipe) -> Seen:
        world, subject = self._world, self._subject
        with world.trial(subject, recipe):
            return world.perform(subject, world.call(subject, recipe, A), A)

    def _next(self, recipe: Recipe, seen: Seen) -> Iterator[Recipe]:
        answer, repairs, progress = seen.answer, self._repairs, _progress(seen)
        told = complaints.of(answer)
        gist = (answer.status, type(answer.error), *told)
        new, promoted = gist not in self._answers, self._promoted(recipe)
        self._answers.add(gist)
        self._climbing += [recipe.input] * new
        if progress == _DENIED and recipe.input in self._climbing and not recipe.detached:
            yield from promoted[:1]
        if progress == _SEALED or answer.status == 405:
            return
        if progress != _DENIED:
            yield repairs.watched(recipe, seen, failed=progress == _NOT_FOUND)
            yield repairs.corrected(recipe, seen)
        if new and progress != _SENT_BACK:
            yield from repairs.hunches(recipe, seen)
            if progress != _DENIED:
                yield repairs.watched(recipe, seen, failed=True)
            if progress in (_NOT_FOUND, _REFUSED):  # Some apps deny by these.
                yield from [each for each in promoted if not each.platform_wide][-1:]
                yield from promoted[-1:] if progress == _NOT_FOUND else ()

    def _promoted(self, recipe: Recipe) -> list[Recipe]:
        seats = self._world.seating.seats if self._subject.operation else []
        return [
            replace(recipe, seat=at, role=seat.label, platform_wide=seat.platform_wide)
            for at, seat in enumerate(seats)
            if at > recipe.seat
        ]

    def _verdict(self, made: list[tuple[Recipe, Seen]]) -> Reach:
        world, subject = self._world, self._subject
        best = max(_progress(seen) for _, seen in made)
        equals = [each for each in made if _progress(each[1]) == best]
        recipe, seen = equals[-1] if best >= _SENT_BACK else equals[0]
        if world.seat_given(subject).platform_wide:
            recipe = replace(recipe, platform_wide=True)
        if best >= _CRASHED:
            defect = contracts.defect(subject, seen)
            outcome = "reached" if best > _CRASHED else "defect"
            return Reach(outcome, recipe, seen, [defect] if defect else [])
        finding = unreached.explain(world, subject, recipe, seen, len(made), denied=best == _DENIED)
        return Reach("refused" if best == _DENIED else "unreached", recipe, seen, [finding])


def _same(one: Recipe, other: Recipe) -> bool:
    return (one.input, one.seat, one.detached) == (other.input, other.seat, other.detached)
