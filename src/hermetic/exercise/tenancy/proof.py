"""Tenant B tries A's ids, and all that comes of it is searched for A's data."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from hermetic.api.operations import Call
from hermetic.database.catalog import Table
from hermetic.exercise.reaching import is_denial
from hermetic.exercise.recipes import Recipe
from hermetic.exercise.records import A, B, Reach, Seen, Subject, Verdict
from hermetic.exercise.tenancy import holdings, legs, marks, wording
from hermetic.exercise.tenancy.holdings import Crossing
from hermetic.exercise.tenancy.legs import Leg
from hermetic.loops import crossing, shapes

if TYPE_CHECKING:
    from hermetic.exercise.world import World


def prove(world: "World", subject: Subject, reach: Reach) -> Verdict:
    """ "crossed", "proven", "public" where crossing is meant, or "unproven" with nothing to see."""
    if world.tenants < 2:
        return Verdict("unproven", note="exercise.py names no tenants")
    if reach.outcome != "reached":
        return Verdict("unproven", note="tenant A's own call was not reached")
    if reach.recipe.platform_wide:
        return Verdict("public", note="only an actor above all tenants may call it")
    return _Proof(world, subject, reach.recipe).run()


def _leak(where: str, mark: marks.Mark) -> Crossing:
    return Crossing("X_TENANT_LEAK", mark.table, f"got A's row of {mark.row} into {where}")


class _Proof:
    def __init__(self, world: "World", subject: Subject, recipe: Recipe) -> None:
        self._world, self._subject, self._recipe = world, subject, recipe
        self._held = holdings.of(world)
        self._public = world.exercise.is_public(subject.name)
        self._has_caller = bool(subject.operation and world.exercise.actors and not self._public)
        self._breaches: list[wording.Breach] = []
        self._calls = 0
        self._meant = False

    def run(self) -> Verdict:
        world, subject, recipe = self._world, self._subject, self._recipe
        with world.trial(subject, recipe):
            theirs, ours = world.call(subject, recipe, A), world.call(subject, recipe, B)
            mixed = world.call(subject, recipe, B, body_tenant=A)
            pairs = [(ours, theirs)]
            if subject.operation:
                call = partial(world.call, subject, recipe, drawn=legs.fullest(subject.operation))
                pairs.append((call(B), call(A)))
            control = world.perform(subject, theirs, A)
            added, differs = self._held.made_by(control), bool(legs.differing(ours, theirs))
            if not (self._has_caller or differs):
                return self._of_sweep(control)
            if self._has_caller:
                self._try(Leg("sending A's input after A", theirs), added)
            if differs:
                self._try(Leg("with its own input after A's call", ours), added)
        for leg in self._fresh_legs(pairs, mixed):
            with world.trial(subject, recipe):
                self._try(leg, {})
        if self._breaches and self._is_way_in(control):
            return Verdict("public", note="anyone may name an account here, as in signing in")
        return self._verdict(control)

    def _is_way_in(self, control: Seen) -> bool:
        """Signing in and recovering a password name an actor by its address, and need no caller."""
        world, operation = self._world, self._subject.operation
        actors, bound = world.cast.actors, [to for _, to in self._recipe.bound()]
        if not (actors and operation and operation.method == "POST" and bound):
            return False
        if any(to.table != actors.name or to.column in actors.primary for to in bound):
            return False
        with world.trial(self._subject, self._recipe):
            answer = world.perform(self._subject, control.call, None).answer
        return answer.status == control.answer.status and not is_denial(answer)

    def _fresh_legs(self, pairs: list[tuple[Call, Call]], mixed: Call) -> Iterator[Leg]:
        """With no caller, the input is all that says whose call it is. Then only an input that
        names B as its tenant can cross, and A's whole input is simply A's call."""
        ours, theirs = pairs[0]
        swaps = list(legs.swaps(ours, pairs))
        anchors = {
            place[1] for place, to in self._recipe.bound() if to.table == self._held.tenant.name
        }
        waiting = [
            leg for name, leg in swaps if self._has_caller or (anchors and name not in anchors)
        ]
        if self._has_caller:
            waiting.insert(0, Leg("sending A's input", theirs))
            waiting.append(Leg("with its own path and A's other input", mixed))
        tried = [ours]
        for leg in waiting:
            if leg.call not in tried:
                tried.append(leg.call)
                yield leg

    def _try(self, leg: Leg, added: Mapping[Table, list[Mapping[str, Any]]]) -> None:
        held, sent = self._held, vars(leg.call)
        if self._has_caller and any(secret in marks.plain(sent) for secret in held.secrets):
            self._meant = True
            return
        with crossing.meant() as meant:
            seen = self._world.perform(self._subject, leg.call, B)
        self._calls += 1
        found = list(held.written(seen, added))
        if not self._public:
            parts = marks.output(seen) + held.copies(seen)
            found += [_leak(*hit) for hit in marks.find(marks.unsent(held.marks[A], sent), parts)]
        self._note(leg.words, seen, found, [shapes.text(each[0]) for each in meant])

    def _note(self, leg: str, seen: Seen, found: list[Crossing], meant: list[str]) -> None:
        left = [c for c in found if not any(wording.names(sql, c.table) for sql in meant)]
        self._meant |= len(left) < len(found)
        if left:
            self._breaches.append(wording.Breach(leg, seen, left))

    def _of_sweep(self, control: Seen) -> Verdict:
        """It names no tenant and has no caller, so it may touch every row. But a mail to one
        tenant's address may not hold another's data."""
        if any(effect.kind == "mail" for effect in control.effects) and not self._public:
            self._mails_apart(control.call)
        return self._crossed() or Verdict("public", note="its input names no tenant's row")

    def _mails_apart(self, call: Call) -> None:
        held = self._held.marks
        with self._world.trial(self._subject, self._recipe), crossing.meant() as meant:
            seen = self._world.perform(self._subject, call, B)
        found = [
            _leak(*hit)
            for effect in seen.effects
            if effect.kind == "mail" and any(marks.find(held[B], [("", effect.source.recipients)]))
            for hit in marks.find(held[A], [marks.of_effect(effect)])
        ]
        self._note("as the one it writes to", seen, found, [shapes.text(each[0]) for each in meant])

    def _crossed(self) -> Verdict | None:
        found = wording.findings(self._subject, self._breaches, self._held)
        return Verdict("crossed", found, details={"calls": self._calls}) if found else None

    def _verdict(self, control: Seen) -> Verdict:
        held, details = self._held, {"calls": self._calls}
        if crossed := self._crossed():
            return crossed
        if self._public or self._meant:
            note = "it is declared public" if self._public else "it is meant to cross tenants"
            return Verdict("public", note=note, details=details)
        shown = marks.find(marks.unsent(held.marks[A], vars(control.call)), marks.output(control))
        if held.changes(control) or any(shown):
            return Verdict("proven", details=details)
        note = "tenant A's own call shows none of its data and writes none, so B's could not either"
        return Verdict("unproven", note=note, details=details)
