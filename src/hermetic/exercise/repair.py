"""From an attempt that fell short, the attempts that are worth making next."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hermetic.exercise import complaints, words
from hermetic.exercise.binding import Binder
from hermetic.exercise.inputs import Inputs, number, word
from hermetic.exercise.recipes import GONE, PARTS, Bound, Place, Recipe, leaves, name_of
from hermetic.exercise.records import Seen

_MISSING = re.compile(r"required|missing|blank|null|empty|no file", re.I)
_UNKNOWN_ROW = re.compile(r"does not exist|not found|invalid pk|valid choice|no such", re.I)
_TAKEN = re.compile(r"already|unique|taken", re.I)
_UNWANTED = re.compile(r"extra (inputs|fields)|unknown field", re.I)
_LOGIN = ("username", "email", "login")


class Repairs:
    def __init__(self, binder: Binder, inputs: Inputs) -> None:
        self._binder, self._inputs = binder, inputs
        self._tried: dict[Place, list[Any]] = {}

    def watched(self, recipe: Recipe, seen: Seen, *, failed: bool) -> Recipe:
        """Bind what the app looked up and could not have found. After a success, only keys."""
        for place, leaf in leaves(recipe.input):
            if not isinstance(leaf, str | int) or len(str(leaf)) < len(str(number(()))):
                continue
            key_like = place[0] == "path" or self._inputs.operation.method == "JOB"
            if failed or key_like or str(leaf) == str(number(place)):
                found = self._binder.watched(seen.statements, leaf)
                if found and (found := self._inputs.fitted(place, found)):
                    recipe = recipe.having(place, found)
        return recipe

    def corrected(self, recipe: Recipe, seen: Seen) -> Recipe:
        """Each field that was refused gets a value that it has not had."""
        done: set[Place] = set()
        for named, message in complaints.of(seen.answer):
            for place in self._places(recipe, named, message):
                if place in done:
                    continue
                done.add(place)
                current = recipe.at(place)
                tried = self._tried.setdefault(place, [])
                tried.append(current)
                for guess in self._guesses(recipe, place, message):
                    if not any(type(guess) is type(old) and guess == old for old in tried):
                        recipe = recipe.having(place, guess)
                        break
        return recipe

    def _places(self, recipe: Recipe, named: Place, message: str) -> list[Place]:
        operation = self._inputs.operation
        rest = named[1:] if named and named[0] in PARTS and len(named) > 1 else named
        if named == ("body",) and recipe.at(("body", "body")) is GONE:
            rest = ()
        if not any(isinstance(step, str) for step in rest):  # The message may name some.
            said = words.snake(message)
            return [
                place
                for place in self._inputs.optional()
                if recipe.at(place) is GONE
                and re.search(rf"(^|_){re.escape(words.snake(name_of(place)))}(_|$)", said)
            ]
        if rest is not named:
            known = self._inputs.schema(("body",)).get("properties", ())
            if named[0] == "body" and known and len(rest) > 1 and rest[0] not in known:
                return [("body", *rest[1:])]  # django-ninja puts the argument's name first.
            return [named]
        given = (each.place for each in operation.parameters if each.name == named[0])
        reads = operation.method in ("GET", "HEAD", "DELETE") and not operation.body
        return [(next(given, "query" if reads else "body"), *named)]

    def _guesses(self, recipe: Recipe, place: Place, message: str) -> Iterator[Any]:
        inputs, current = self._inputs, recipe.at(place)
        if _UNWANTED.search(message):
            yield GONE
        if current is GONE or _MISSING.search(message):
            yield inputs.value(place)
        if current == []:
            yield [inputs.value((*place, 0))]
        if re.search(r"\blist\b|array", message) and current is not GONE:
            yield [current]
        if _TAKEN.search(message):
            yield replace(current, row=-1) if isinstance(current, Bound) else inputs.plain(place)
        if _UNKNOWN_ROW.search(message) and not isinstance(current, Bound):
            yield from self._stored(place)
            yield number(place)
        if "match" in message:
            yield from (leaf for _, leaf in leaves(recipe.input) if _is_password(leaf))
        yield from complaints.asked(message, current, word(place))
        yield from self._stored(place)
        yield inputs.plain(place)
        if place[0] != "path":
            yield GONE

    def _stored(self, place: Place) -> Iterator[Bound]:
        """The row that the name leads to, or what the operation's own table has under that name."""
        table, name = self._inputs.table, words.snake(name_of(place))
        if found := self._binder.named(name, table, plain=True):
            yield found
        if table and name in table.columns:
            yield Bound(table.name, name)

    def hunches(self, recipe: Recipe, seen: Seen) -> Iterator[Recipe]:
        """For a refusal that names no field."""
        inputs, bound = self._inputs, recipe.bound()
        if self._binder.actors and any(_is_password(leaf) for _, leaf in leaves(recipe.input)):
            yield from self._as_the_actor(recipe)
        if inputs.operation.method == "DELETE" and bound:
            yield replace(recipe, detached=True)
        if seen.answer.status == 404:  # The name may have misled, so see where the app looks.
            in_path = (place for place, _ in reversed(bound) if place[0] == "path")
            yield from (recipe.having(place, inputs.plain(place)) for place in in_path)
        for place, last in sorted(bound, key=lambda each: each[0][0] != "path")[-1:]:
            yield recipe.having(place, replace(last, row=-1))
        if seen.answer.status not in (401, 403):
            filled, body = recipe, recipe.at(("body",))
            for name in [n for n in body if body[n] == []] if isinstance(body, dict) else ():
                filled = filled.having(("body", name), [inputs.value(("body", name, 0))])
            yield filled
            for part in ("body", "query"):
                fuller = recipe
                for place in inputs.optional():
                    if place[0] == part and recipe.at(place) is GONE:
                        fuller = fuller.having(place, inputs.value(place), keep=False)
                yield fuller

    def _as_the_actor(self, recipe: Recipe) -> Iterator[Recipe]:
        actors = self._binder.actors
        assert actors
        for place, _ in leaves(recipe.input):
            if len(place) > 1 and (name := name_of(place)) in _LOGIN:
                for column in dict.fromkeys((name, *_LOGIN)):
                    if column in actors.columns:
                        yield recipe.having(place, Bound(actors.name, column))


def _is_password(leaf: Any) -> bool:
    return isinstance(leaf, str) and leaf.startswith(words.PASSWORD)
