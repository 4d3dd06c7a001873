"""Draw whole values from one schema, each in a mood that says which values to prefer."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from random import Random
from typing import Any

from hermetic.api import validation
from hermetic.api.draws import scalars
from hermetic.api.draws.shapes import Shape, shapes
from hermetic.api.operations import Schema

EDGES = ("low", "high", "null", "nul", "multibyte", "marks", "blank")
NOTHING: Any = object()
"""Stands for the value where none was found."""

_DEEPEST, _LEAN_BELOW = 24, 6
_FUEL = 5_000
"""How many values one draw may try. Past half of it, only what is required is drawn."""
_MOST_ITEMS = 100


@dataclass(frozen=True)
class Style:
    mood: str = "plain"
    """One of EDGES, "plain", "awkward" (marks and multibyte at once), or "mixed" place by place."""
    keys: str = "required"
    """Or "all", or "some"."""
    turning: bool = False
    """Whether to take each enum's and union's next member, and not its first."""


@dataclass(frozen=True)
class _Place:
    style: Style
    path: tuple[str, ...]
    refs: frozenset[str] = frozenset()
    n: int = 1
    lean: bool = False


class Drawer:
    def __init__(self, root: Schema, seed: int = 0, name: str = "") -> None:
        self.root, self.name = root, name
        self.widest = 1
        """The most members that an enum or union has had."""
        self._random = Random(seed)
        self._turns: Counter[object] = Counter()
        self._shapes: dict[int, tuple[Any, list[Shape]]] = {}
        self._validators: dict[int, tuple[Any, Any]] = {
            id(root): (root, validation.validator(root))
        }
        self._fuel = 0

    def draw(self, style: Style) -> Any:
        """A value that the schema accepts, or NOTHING."""
        for attempt in (style, replace(style, keys="required"), Style()):
            self._fuel = _FUEL
            value = self._value(self.root, _Place(attempt, (self.name,)))
            if value is not NOTHING and self._fits(self.root, value):
                return value
        return NOTHING

    def within(self, part: Any, name: str) -> Any:
        """A plain value for a part of the schema, or NOTHING."""
        self._fuel = _FUEL
        return self._value(part, _Place(Style(), (name,)))

    def _fits(self, schema: Any, value: Any) -> bool:
        if id(schema) not in self._validators:
            whole = schema
            if '"$ref"' in (text := json.dumps(schema, default=str)):
                inner = json.loads(text.replace('"$ref": "#', '"$ref": "urn:root#'))
                whole = {"allOf": [inner], "$defs": {"root": {**self.root, "$id": "urn:root"}}}
            self._validators[id(schema)] = schema, validation.validator(whole)
        return bool(self._validators[id(schema)][1].is_valid(validation.plain(value)))

    def _turned(self, options: list[Any], place: _Place, what: object) -> list[Any]:
        if len(options) < 2 or not place.style.turning:
            return options[(place.n - 1) % max(len(options), 1) :] + options if what else options
        self.widest = max(self.widest, len(options))
        turn = self._turns[place.path, what] % len(options)
        self._turns[place.path, what] += 1
        return options[turn:] + options[:turn]

    def _value(self, schema: Any, place: _Place) -> Any:
        self._fuel -= 1
        if self._fuel < 0 or len(place.path) > _DEEPEST:
            return NOTHING
        if id(schema) not in self._shapes:
            self._shapes[id(schema)] = schema, shapes(schema, self.root)
        found, mood = self._shapes[id(schema)][1], place.style.mood
        if mood == "mixed":
            mood = self._random.choice(("plain",) * len(EDGES) + EDGES)
        options = self._turned([shape for shape in found if shape.type != "null"], place, None)
        nulls = [shape for shape in found if shape.type == "null"]
        options = nulls + options if mood == "null" or place.lean else options + nulls
        if place.lean:
            options.sort(key=lambda shape: bool(shape.refs & place.refs))
        for shape in options:
            lean = bool(shape.refs & place.refs) or len(place.path) > _LEAN_BELOW
            inner = replace(place, refs=place.refs | shape.refs, lean=place.lean or lean)
            check = schema if not shape.exact or shape.type not in ("object", "array") else None
            for value in islice(self._candidates(shape, inner, mood), 200):
                if value is not NOTHING and (check is None or self._fits(check, value)):
                    return value
        return NOTHING

    def _candidates(self, shape: Shape, place: _Place, mood: str) -> Iterator[Any]:
        rules = shape.rules
        match shape.type:
            case "null":
                yield None
            case "enum" | "boolean":
                members = rules.get("enum", [False, True])
                if not place.style.turning:
                    members = sorted(members, key=lambda member: member in (None, ""))
                    members.sort(key=lambda member: member != rules.get("default", NOTHING))
                yield from self._turned(members, place, id(rules))
            case "string":
                for n in (place.n, place.n + 1):
                    yield from scalars.strings(rules, place.path[-1], mood, n, self._random)
            case "integer" | "number":
                for n in range(place.n, place.n + 8):
                    yield from scalars.numbers(rules, shape.type == "integer", mood, n)
            case _:
                make = self._object if shape.type == "object" else self._array
                yield make(rules, place, mood)
                if not shape.exact:
                    yield make(rules, replace(place, lean=True), mood)
                    for _ in range(8):
                        yield make(
                            rules, replace(place, style=Style("mixed", "some", True)), "plain"
                        )

    def _object(self, rules: Schema, place: _Place, mood: str) -> Any:
        known, other = rules.get("properties", {}), rules.get("additionalProperties", True)
        required, least = rules.get("required", ()), rules.get("minProperties", 0)
        keys = "required" if place.lean or self._fuel < _FUEL / 2 else place.style.keys
        names = [*dict.fromkeys([*required, *known])]
        members = dict(known)
        free = 0 if known or other is True or keys == "required" or mood == "low" else 1
        for n in range(1, min(max(least, free), _MOST_ITEMS) + 1):
            pattern = next(iter(rules.get("patternProperties", ())), None)
            naming = {"pattern": pattern} if pattern else rules.get("propertyNames", {})
            name = self._value({"allOf": [naming, {"type": "string"}]}, _Place(Style(), ("",), n=n))
            if name is not NOTHING:
                names.append(name)
                members.setdefault(name, rules["patternProperties"][pattern] if pattern else other)
        made: dict[str, Any] = {}
        for name in names:
            wanted = keys == "all" or (keys == "some" and self._random.random() < 0.5)
            wanted = wanted and len(made) < rules.get("maxProperties", len(names))
            if name in required or wanted or len(made) < least:
                value = self._value(
                    members.get(name, other), replace(place, path=(*place.path, name))
                )
                if value is not NOTHING:
                    made[name] = value
                elif name in required:
                    return NOTHING
        return (
            {name: made[name] for name in [*known, *made] if name in made}
            if len(made) >= least
            else NOTHING
        )

    def _array(self, rules: Schema, place: _Place, mood: str) -> Any:
        first = [*rules.get("prefixItems", ())]
        items, least = rules.get("items", True), rules.get("minItems", 0)
        if "contains" in rules:
            first += [{"allOf": [rules["contains"], items]}] * rules.get("minContains", 1)
        most = rules.get("maxItems", max(least, len(first), 2))
        size = {"low": 0, "high": most if most <= _MOST_ITEMS else 2}.get(mood, 1)
        bare = place.style == Style() and len(place.path) > 1 and self._holds_objects(items)
        if place.lean or bare or self._fuel < _FUEL / 2:
            size = 0
        size = min(max(size, least, len(first)), most)
        made: list[Any] = []
        if size > self._fuel:
            return NOTHING
        for n in range(2 * size + 4):
            if len(made) == size:
                break
            inner = replace(place, path=(*place.path, place.path[-1]), n=place.n + n)
            if n and rules.get("uniqueItems"):
                inner = replace(inner, style=replace(place.style, mood="plain"))
            value = self._value(first[len(made)] if len(made) < len(first) else items, inner)
            if value is NOTHING:
                break
            if not (rules.get("uniqueItems") and value in made):
                made.append(value)
        return made if len(made) >= least else NOTHING

    def _holds_objects(self, items: Any) -> bool:
        return all(shape.type == "object" for shape in shapes(items, self.root))
