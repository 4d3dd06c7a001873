"""Flatten a schema's references, unions and intersections into alternatives of one type each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import unquote

from hermetic.api.operations import Schema

_MOST = 64
_DEEPEST = 32
_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_STRUCTURE = {"$ref", "$defs", "definitions", "allOf", "anyOf", "oneOf", "if", "then", "else"}
_IMPLIED = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "prefixItems"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
}
_HARD = {
    *("oneOf", "not", "if", "contains", "dependentSchemas", "dependentRequired", "propertyNames"),
    *("patternProperties", "unevaluatedProperties", "unevaluatedItems", "maxProperties"),
}


@dataclass(frozen=True)
class Shape:
    type: str
    rules: Mapping[str, Any]
    refs: frozenset[str]
    """The references that led here, by which recursion is seen."""
    exact: bool
    """False if a value can follow `rules` and still be off the schema."""


def shapes(schema: Schema | bool, root: Schema) -> list[Shape]:
    found = []
    for parts in islice(_alternatives([schema], root, 0), _MOST):
        rules: dict[str, Any] = {}
        met: set[str] = set()
        for part in parts:
            for keyword in part.keys() - _STRUCTURE:
                if keyword in rules and keyword not in ("title", "description"):
                    met.add("not")
                    rules[keyword] = _both(keyword, rules[keyword], part[keyword])
                else:
                    rules[keyword] = part[keyword]
            met |= part.keys()
        if "const" in rules:
            rules["enum"] = [rules["const"]]
        refs = frozenset(part["$ref"] for part in parts if "$ref" in part)
        found += [Shape(kind, rules, refs, not met & _HARD) for kind in _types(rules)]
    return found


def _alternatives(todo: list[Any], root: Schema, depth: int) -> Iterator[list[Schema]]:
    """Each is a list of schemas whose own keywords must all hold."""
    if not todo:
        yield []
        return
    schema, *rest = todo
    if schema is False or depth > _DEEPEST:
        return
    schema = {} if schema is True else schema
    rest = [*schema.get("allOf", ()), *rest]
    if "$ref" in schema:
        rest.insert(0, _resolve(schema["$ref"], root))
    unions = [schema[keyword] for keyword in ("anyOf", "oneOf") if keyword in schema]
    if "if" in schema:
        unions.append([{"allOf": [schema["if"], schema.get("then", {})]}, schema.get("else", {})])
    first, *others = unions or [[None]]
    rest += [{"anyOf": union} for union in others]
    for member in first:
        for parts in _alternatives(rest if member is None else [member, *rest], root, depth + 1):
            yield [schema, *parts]


def _resolve(reference: str, root: Schema) -> Any:
    """What is no JSON pointer into the root, such as an anchor, is left to the validator."""
    found: Any = root
    for step in unquote(reference).split("/")[1:]:
        found = dict(enumerate(found)) if isinstance(found, list) else found
        name = step.replace("~1", "/").replace("~0", "~")
        found = next((member for key, member in found.items() if str(key) == name), {})
    return found if reference == "#" or reference.startswith("#/") else {}


def _listed(types: str | list[str]) -> list[str]:
    return [types] if isinstance(types, str) else types


def _both(keyword: str, one: Any, other: Any) -> Any:
    if keyword in _LOWER + _UPPER:
        return (max if keyword in _LOWER else min)(one, other)
    match keyword:
        case "type":
            one, other = _listed(one), _listed(other)
            whole = ["integer"] if {"integer", "number"} <= {*one, *other} else []
            whole = whole if all({"integer", "number"} & {*side} for side in (one, other)) else []
            return list(dict.fromkeys([*(kind for kind in one if kind in other), *whole]))
        case "enum":
            return [member for member in one if member in other]
        case "required":
            return list(dict.fromkeys([*one, *other]))
        case "properties":
            shared = {name: {"allOf": [one[name], other[name]]} for name in one if name in other}
            return {**one, **other, **shared}
        case "items" | "additionalProperties":
            return False if False in (one, other) else {"allOf": [one, other]}
        case "multipleOf":
            return one if one == other else one * other
    return one


def _types(rules: Schema) -> list[str]:
    if "enum" in rules:
        return ["null" if rules["enum"] == [None] else "enum"]
    if "type" in rules:
        return _listed(rules["type"])
    implied = [kind for kind, keywords in _IMPLIED.items() if keywords & rules.keys()]
    return implied or (["string"] if {"format", "pattern"} & rules.keys() else list(_TYPES))
