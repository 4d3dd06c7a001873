"""Tenant B tries A's ids, and all that comes of it is searched for A's data."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from hermetic.api.operations import Call
from hermetic.database import observer
from hermetic.database.catalog import Table
from hermetic.database.changes import Change
from hermetic.effects import Effect
from hermetic.errors import HermeticError
from hermetic.exercise.recipes import Recipe
from hermetic.exercise.records import A, B, Reach, Seen, Subject, Verdict
from hermetic.exercise.refusals import got_through, is_denial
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


def _one_caller() -> Verdict:
    cause = "`sign_in` gives both tenants' actors the same headers, so the app sees one caller"
    fix = "in exercise.py, have `sign_in` make the headers from the row that it is given"
    error = HermeticError("X_EXERCISE_SIGN_IN_FAILED", cause, fix, meta={"key": "one caller"})
    return Verdict("unproven", [error], note=cause)


def _leak(where: str, mark: marks.Mark) -> Crossing:
    return Crossing(
        "X_TENANT_LEAK", mark.table, f"got A's row of {mark.row} into {where}", mark.key
    )


class _Proof:
    def __init__(self, world: "World", subject: Subject, recipe: Recipe) -> None:
        self._world, self._subject, self._recipe = world, subject, recipe
        self._held = holdings.of(world)
        self._public = world.exercise.is_public(subject.name)
        self._has_caller = bool(subject.operation and world.exercise.actors and not self._public)
        self._breaches: list[wording.Breach] = []
        self._calls = 0
        self._meant = False
        self._admitted = False
        """Whether any call of B's got through. If none can, its refusals prove nothing."""
        self._trial = ExitStack()
        self._written = False
        """Whether any call of this trial has changed a row."""
        self._added: Mapping[Table, list[Mapping[str, Any]]] = {}

    def run(self) -> Verdict:
        world, subject, recipe = self._world, self._subject, self._recipe
        with self._trial:
            self._start_over()
            if self._has_caller and world.signs_in_alike(subject):
                return _one_caller()
            theirs, ours = world.call(subject, recipe, A), world.call(subject, recipe, B)
            mixed, pairs = world.call(subject, recipe, B, body_tenant=A), [(ours, theirs)]
            if subject.operation:
                call = partial(world.call, subject, recipe, drawn=legs.fullest(subject.operation))
                pairs.append((call(B), call(A)))
            differs = bool(legs.differing(ours, theirs))
            if not (self._has_caller or differs):
                return self._of_sweep(ours)
            control = self._perform(theirs, A)
            self._added, untouched = self._held.made_by(control), not self._written
            if self._has_caller:
                self._try(Leg("sending A's input after A", theirs))
            if differs:
                self._try(Leg("with its own input after A's call", ours))
            # Where A's call wrote nothing, sending its input before it is the same as after.
            tried = [ours, theirs] if untouched else [ours]
            for leg in self._fresh_legs(pairs, mixed):
                if leg.call not in tried:
                    tried.append(leg.call)
                    if self._written:
                        self._start_over()
                    self._try(leg)
            if not (self._admitted or self._breaches):
                self._start_over()
                self._perform(ours, B)
        if self._breaches and self._is_way_in(control):
            return Verdict("public", note="anyone may name an account here, as in signing in")
        return self._verdict(control)

    def _start_over(self) -> None:
        self._trial.close()
        self._trial.enter_context(self._world.trial(self._subject, self._recipe))
        self._written, self._added = False, {}

    def _perform(self, call: Call, tenant: int) -> Seen:
        seen = self._world.perform(self._subject, call, tenant)
        if seen.answer.status == HTTPStatus.TOO_MANY_REQUESTS:  # A throttle is no tenant check.
            self._start_over()
            seen = self._world.perform(self._subject, call, tenant)
        self._admitted |= tenant == B and got_through(self._subject.operation, seen)
        self._written |= any(isinstance(effect.source, Change) for effect in seen.effects)
        return seen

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
            place[1:2] for place, to in self._recipe.bound() if to.table == self._held.tenant.name
        }
        if self._has_caller:
            yield Leg("sending A's input", theirs)
            yield from (leg for _, leg in swaps)
            yield Leg("with its own path and A's other input", mixed)
        elif anchors:
            yield from (leg for name, leg in swaps if (name,) not in anchors)

    def _try(self, leg: Leg) -> None:
        held, sent = self._held, vars(leg.call)
        text = marks.plain(sent)
        if self._has_caller and any(secret in text for secret in held.secrets):
            self._meant = True
            return
        with crossing.meant() as meant:
            seen = self._perform(leg.call, B)
        self._calls += 1
        found = list(held.written(seen, self._added))
        if not self._public:
            leaving = [effect for effect in seen.effects if not self._goes_to_a(effect, text)]
            parts = marks.output(replace(seen, effects=leaving)) + held.copies(seen)
            found += [_leak(*hit) for hit in marks.find(marks.unsent(held.marks[A], sent), parts)]
        self._note(leg.words, seen, found, meant)

    def _goes_to_a(self, effect: Effect, sent: str) -> bool:
        """A mail to an address of A's that B has named, such as an invitation, tells B nothing."""
        return effect.kind == "mail" and all(
            address.lower() in sent and any(marks.find(self._held.marks[A], [("", address)]))
            for address in effect.source.recipients
        )

    def _note(
        self, leg: str, seen: Seen, found: list[Crossing], meant: list[observer.Seen]
    ) -> None:
        sent = [shapes.text(each[0]) for each in meant]
        left = [c for c in found if not any(wording.names(sql, c.table) for sql in sent)]
        self._meant |= len(left) < len(found)
        if left:
            self._breaches.append(wording.Breach(leg, seen, left))

    def _of_sweep(self, call: Call) -> Verdict:
        """It names no tenant and has no caller, so it may touch every row. But a mail to one
        tenant's address may not hold another's data."""
        held = self._held.marks
        with crossing.meant() as meant:
            seen = self._perform(call, B)
        found = [
            _leak(*hit)
            for effect in seen.effects
            if effect.kind == "mail" and any(marks.find(held[B], [("", effect.source.recipients)]))
            for hit in marks.find(held[A], [marks.of_effect(effect)])
        ]
        if not self._public:
            self._note("as the one it writes to", seen, found, meant)
        return self._crossed() or Verdict("public", note="its input names no tenant's row")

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
        if not self._admitted:
            note = "tenant B is refused its own rows too: check that `sign_in` serves any actor"
            return Verdict("unproven", note=note, details=details)
        shown = marks.find(marks.unsent(held.marks[A], vars(control.call)), marks.output(control))
        if held.changes(control) or any(shown):
            return Verdict("proven", details=details)
        note = "tenant A's own call shows none of its data and writes none, so B's could not either"
        return Verdict("unproven", note=note, details=details)
