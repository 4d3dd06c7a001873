"""A first input for an operation: what its schema requires, as a person would fill it in."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hermetic.api import draws, validation
from hermetic.api.operations import Operation, Schema
from hermetic.database.catalog import Table
from hermetic.exercise import words
from hermetic.exercise.binding import Binder
from hermetic.exercise.recipes import GONE, Bound, Place, Recipe, name_of
from hermetic.factories import values

_DEEPEST = 6
_UNSEEN = 7_000_000
"""No seeded row has an id from here up, so a statement that holds one has it from the input."""
_KEY_LIKE = re.compile(r"(^|_)(id|pk)s?$")


def opened(schema: Schema) -> dict[str, Any]:
    """With its reference followed, its parts joined, and of its alternatives the first but null."""
    found, defined = dict(schema), {"$defs": schema.get("$defs", {})}
    for _ in range(4 * _DEEPEST):
        if "$ref" in found:
            more = [defined["$defs"].get(found.pop("$ref").rpartition("/")[2], {})]
        elif "allOf" in found:
            more = found.pop("allOf")
        elif either := found.pop("anyOf", None) or found.pop("oneOf", None):
            more = [each for each in either if each is True or each.get("type") != "null"][:1]
        else:
            break
        for part in (part for part in more if isinstance(part, dict)):
            joined = {
                "properties": {**part.get("properties", {}), **found.get("properties", {})},
                "required": [*part.get("required", ()), *found.get("required", ())],
            }
            found = {**part, **found, **{name: to for name, to in joined.items() if to}}
    if isinstance(kinds := found.get("type"), list):
        found["type"] = next((kind for kind in kinds if kind != "null"), "null")
    if "properties" in found:
        found.setdefault("type", "object")
    return found | defined


def _inner(schema: Schema, part: object) -> dict[str, Any]:
    return opened({**(part if isinstance(part, dict) else {}), "$defs": schema["$defs"]})


def word(place: Place) -> str:
    """Another for each field, so that a statement shows which field it was given."""
    return f"sample{values.stem(*place, letters=4)}"


def number(place: Place) -> int:
    return _UNSEEN + int(values.stem(*place, letters=3), 36)


class Inputs:
    def __init__(self, binder: Binder, operation: Operation) -> None:
        self._binder, self.operation = binder, operation
        self.table = binder.subject(operation)
        self._body = opened(operation.body.schema) if operation.body else opened({})

    def first(self) -> Recipe:
        operation = self.operation
        recipe = Recipe({"path": {}, "query": {}, "header": {}, "cookie": {}, "body": None})
        for each in operation.parameters:
            if each.required or each.place == "path":
                place = (each.place, each.name)
                recipe = recipe.having(place, self.value(place), keep=False)
        if operation.body:
            recipe = recipe.having(("body",), self.value(("body",)), keep=False)
        if recipe.at(("body",)) == {}:  # A change of nothing would show nothing.
            prose = (
                p for p in self.optional() if p[0] == "body" and words.PROSE.search(name_of(p))
            )
            if text := next((p for p in prose if self.schema(p).get("type") == "string"), None):
                recipe = recipe.having(text, self.value(text), keep=False)
        return recipe

    def optional(self) -> Iterator[Place]:
        required = self._body.get("required", ())
        yield from (("body", n) for n in self._body.get("properties", {}) if n not in required)
        for each in self.operation.parameters:
            if each.place == "query" and not each.required:
                yield "query", each.name

    def schema(self, place: Place) -> dict[str, Any]:
        """Empty, but for definitions, where the document says nothing."""
        found, steps = self._body, place[1:]
        if place[0] != "body":
            given = (p.schema for p in self.operation.parameters if (p.place, p.name) == place[:2])
            found, steps = opened(next(given, {})), place[2:]
        for step in steps:
            inner = (
                found.get("items")
                if isinstance(step, int)
                else found.get("properties", {}).get(step)
            )
            found = _inner(found, inner)
        return found

    def _within(self, place: Place) -> Table | None:
        table = self.table
        for step in [step for step in place[1:] if isinstance(step, str)][:-1]:
            table = self._binder.table(step, table)
        return table

    def bound(self, place: Place) -> Bound | None:
        """The row's value that fits there, if the name stands for one."""
        schema, name = self.schema(place), name_of(place)
        kind = schema.get("type")
        if kind not in ("integer", "number", "string", None) or "enum" in schema or len(place) < 2:
            return None
        if place[0] == "path":
            found = self._binder.in_path(self.operation, name)
        else:
            plain = kind != "string" or schema.get("format") == "uuid"
            dotted = ".".join(step for step in place[1:] if isinstance(step, str))
            found = self._binder.declared(self.operation, dotted)
            found = found or self._binder.named(name, self._within(place), plain=plain)
        return found and self.fitted(place, found)

    def fitted(self, place: Place, bound: Bound) -> Bound | None:
        schema, table = self.schema(place), self._binder.tables[bound.table]
        kind, stored = schema.get("type"), table.columns[bound.column].type
        if kind in ("integer", "number") and stored.category != "N":
            return None
        if schema.get("format") == "uuid" and stored.name != "uuid":
            other = next((c.name for c in table.columns.values() if c.type.name == "uuid"), None)
            return replace(bound, column=other, form="text") if other else None
        form = "stored" if schema.get("x-stored") else "text" if kind == "string" else "json"
        return replace(bound, form=form)

    def value(self, place: Place) -> Any:
        schema = self.schema(place)
        if len(place) > 2 * _DEEPEST or "const" in schema or "enum" in schema:
            return draws.minimal(schema)
        if schema.get("type") == "object":
            names = list(schema.get("required", ()))
            if (
                len(place) > 1
                and "id" in schema.get("properties", {})
                and self.bound((*place, "id"))
            ):
                names.append("id")
            return {name: self.value((*place, name)) for name in names}
        if schema.get("type") == "array" and "prefixItems" not in schema:
            ids = self.bound((*place, 0)) or (
                len(place) == 1 and _inner(schema, schema.get("items")).get("type")
            )
            count = max(schema.get("minItems", 0), bool(ids))
            return [self.value((*place, at)) for at in range(count)]
        return self.bound(place) or self.plain(place)

    def plain(self, place: Place) -> Any:
        schema = self.schema(place)
        if schema.get("format") == "binary":
            return words.PNG
        for guess in self._guesses(place, schema):
            if guess is not GONE and not validation.problems(schema, guess):
                return guess
        return draws.minimal(schema)

    def _guesses(self, place: Place, schema: Schema) -> Iterator[Any]:
        name, kind = words.snake(name_of(place)), schema.get("type")
        key_like = place[0] == "path" or _KEY_LIKE.search(name)
        if kind in ("integer", "number") or (kind is None and key_like):
            yield from (number(place) if key_like else GONE, schema.get("default") or 1)
        elif schema.get("format") == "uuid":
            yield values.uuid(1, word(place))
        elif kind in ("string", None) and schema.get("format") in (
            None,
            "email",
            "uri",
            "password",
        ):
            if len(place) == 1:
                yield {}
            yield str(number(place)) if _KEY_LIKE.search(name) else GONE
            if "password" in name:
                yield words.PASSWORD + "-new" * name.startswith(("new", "confirm"))
            form = words.form({"email": "email", "uri": "url"}.get(schema.get("format", ""), name))
            yield schema.get("default") or GONE
            yield from ((form or "{}").format(word(place)), word(place))
