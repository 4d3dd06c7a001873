"""Search for a call that gets through to an operation's or a job's own work."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from hermetic.api.declaration import Off
from hermetic.api.operations import Operation
from hermetic.errors import HermeticError
from hermetic.exercise import binding, complaints, contracts, refusals, seating, unbuilt, unreached
from hermetic.exercise.recipes import Recipe
from hermetic.exercise.records import A, Reach, Seen, Subject
from hermetic.exercise.refusals import is_denial
from hermetic.exercise.repair import Repairs

if TYPE_CHECKING:
    from hermetic.exercise.world import World

MOST_ATTEMPTS = 14
_DENIED, _NOT_FOUND, _REFUSED, _SEALED, _CRASHED, _SENT_BACK, _REACHED = range(7)


def _progress(operation: Operation | None, seen: Seen, *, guessed: bool) -> int:
    """Where the input is `guessed`, a key that the app missed in it is no crash of the app's."""
    answer = seen.answer
    if refusals.got_through(operation, seen):
        # A redirect may be all that it does, but another role may be shown more.
        return _SENT_BACK if answer.status >= 300 and not refusals.did_work(seen) else _REACHED
    if is_denial(answer):
        return _DENIED
    if seen.refusals or unbuilt.missing(seen):
        return _SEALED
    if unreached.status(answer) >= 500 and not (guessed and complaints.lacks_input(answer)):
        return _CRASHED
    return _NOT_FOUND if answer.status == 404 else _REFUSED


class Search:
    """Depth first, and from nothing but this subject's own attempts, so it ends alike when alone."""

    def __init__(self, world: "World", subject: Subject) -> None:
        self._world, self._subject = world, subject
        self._inputs = world.inputs(subject)
        self._repairs = Repairs(world.binder, self._inputs)
        self._documented = bool(subject.operation and subject.operation.documented)
        self._progress = partial(_progress, subject.operation, guessed=not self._documented)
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
            if self._progress(seen) == _REACHED:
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
        answer, repairs, progress = seen.answer, self._repairs, self._progress(seen)
        told = complaints.of(answer)
        turned_away = 300 <= answer.status < 400 and progress == _REFUSED
        gist = (answer.status, type(answer.error), *told)
        new, promoted = gist not in self._answers, self._promoted(recipe)
        self._answers.add(gist)
        self._climbing += [recipe.input] * new
        if progress == _DENIED and recipe.input in self._climbing and not recipe.detached:
            yield from self._in_groups(recipe, seen)
            yield from promoted[:1]
        if progress == _SEALED or answer.status == 405:
            return
        if progress != _DENIED:
            yield repairs.watched(recipe, seen, failed=progress == _NOT_FOUND)
            yield repairs.corrected(recipe, seen)
        if new and progress != _SENT_BACK:
            yield from repairs.hunches(recipe, seen)
        if new and progress != _DENIED:  # An app may deny by any answer.
            yield from [each for each in promoted if not each.platform_wide][-1:]
            yield repairs.watched(recipe, seen, failed=progress != _SENT_BACK)
            yield from promoted[-1:] if progress == _NOT_FOUND or turned_away else ()

    def _in_groups(self, recipe: Recipe, seen: Seen) -> Iterator[Recipe]:
        """In the first group that the app looked for by name, where none of those names exists."""
        world = self._world
        for sent in seen.statements if recipe.group is None else ():
            asked = [
                (found.table, found.column, name)
                for name in binding.texts(sent)
                if (found := world.binder.watched([sent], name))
            ]
            if asked and all(world.seating.lacks(*each) for each in asked):
                group = min(asked, key=lambda each: seating.rank(each[2]))
                yield replace(
                    recipe,
                    group=group,
                    role=group[2],
                    platform_wide=recipe.platform_wide or seating.is_platform(group[2]),
                )

    def _promoted(self, recipe: Recipe) -> list[Recipe]:
        seats = self._world.seating.seats if self._subject.operation else []
        return [
            replace(recipe, seat=at, role=seat.label, platform_wide=seat.platform_wide)
            for at, seat in enumerate(seats)
            if at > recipe.seat
        ]

    def _verdict(self, made: list[tuple[Recipe, Seen]]) -> Reach:
        world, subject = self._world, self._subject
        best = max(self._progress(seen) for _, seen in made)
        equals = [each for each in made if self._progress(each[1]) == best]
        # The most corrected, unless the first was a crash on input that the document allows, or
        # one that no correction changed.
        as_it_came = best == _CRASHED and (self._documented or _crash_alike(equals))
        recipe, seen = equals[0] if as_it_came else max(equals, key=lambda each: len(each[0].kept))
        if world.seat_given(subject).platform_wide:
            recipe = replace(recipe, platform_wide=True)
        if best >= _CRASHED:
            crashes = [
                each for _, each in made if self._documented and self._progress(each) == _CRASHED
            ]
            judged = [*crashes[:1], seen] if best > _CRASHED else [seen]
            defects = (contracts.defect(subject, each) for each in judged)
            outcome = "reached" if best > _CRASHED else "defect"
            return Reach(outcome, recipe, seen, list(filter(None, defects)))
        tried = [each for each, _ in made]
        finding = unreached.explain(world, subject, recipe, seen, tried, denied=best == _DENIED)
        return Reach("refused" if best == _DENIED else "unreached", recipe, seen, [finding])


def _crash_alike(made: list[tuple[Recipe, Seen]]) -> bool:
    told = [complaints.of(seen.answer) for _, seen in made]
    return bool(told[0]) and all(each == told[0] for each in told)


def _same(one: Recipe, other: Recipe) -> bool:
    return replace(one, kept=other.kept) == other
