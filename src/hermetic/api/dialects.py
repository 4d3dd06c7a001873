"""Turn an OpenAPI document's schemas into JSON Schema 2020-12 that stands alone."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from hermetic.api.documents import DEEPEST, invalid
from hermetic.api.operations import Schema

_ONE = frozenset(
    "items not if then else contains additionalProperties propertyNames unevaluatedItems "  # noqa: SIM905
    "unevaluatedProperties".split()
)
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_MAPS = ("properties", "patternProperties", "dependentSchemas")
# With $id, $schema or $dynamicRef, a validator could go looking elsewhere.
_DROPPED = ("nullable", "discriminator", "xml", "$id", "$schema", "$dynamicRef", "$defs")


def target(document: Mapping[str, Any], reference: str) -> Any:
    if not reference.startswith("#/"):
        fix = "bundle it into one file, in which each $ref starts with #/"
        raise invalid(f"refers to {reference}, which is outside it and is not fetched", fix)
    found: Any = document
    try:
        for step in unquote(reference[2:]).split("/"):
            name = step.replace("~1", "/").replace("~0", "~")
            found = found[int(name) if isinstance(found, list) else name]
    except (LookupError, TypeError, ValueError):
        raise invalid(f"has nothing at {reference}", "correct that $ref") from None
    return found


def followed(document: Mapping[str, Any], node: Any) -> Any:
    """What a chain of references ends in, under the keys that stood beside them."""
    for _ in range(DEEPEST):
        if not (isinstance(node, dict) and "$ref" in node):
            return node
        reference = node["$ref"]
        beside = {name: part for name, part in node.items() if name != "$ref"}
        node = target(document, reference)
        node = node | beside if isinstance(node, dict) else node
    raise invalid(f"has references that go round at {reference}", "correct that $ref")


class Schemas:
    """For one direction: `hidden` is "readOnly" for requests, and "writeOnly" for answers."""

    def __init__(self, document: Mapping[str, Any], hidden: str) -> None:
        self._document, self._hidden = document, hidden
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._converted: dict[str, tuple[Any, list[str]]] = {}

    def standalone(self, schema: Any) -> Schema:
        waiting: list[str] = []
        top = self._convert(followed(self._document, schema), waiting)
        definitions = {}
        for reference in waiting:
            if (name := self._names[reference]) in definitions:
                continue
            if reference not in self._converted:
                followed(self._document, {"$ref": reference})
                used: list[str] = []
                converted = self._convert(target(self._document, reference), used)
                self._converted[reference] = converted, used
            definitions[name], used = self._converted[reference]
            waiting += used
        top = top if isinstance(top, dict) else {} if top else {"not": {}}
        return {**top, "$defs": definitions} if definitions else top

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.A)
            self._names[reference] = f"{name}-{len(self._names)}"
            if name not in self._taken:
                self._names[reference] = name
            self._taken.add(self._names[reference])
        return self._names[reference]

    def _convert(self, schema: Any, used: list[str]) -> Any:
        if isinstance(schema, bool):
            return schema
        made = {name: part for name, part in schema.items() if name not in _DROPPED}
        if "properties" in made:
            self._hide(made)
        for name, part in made.items():
            if name in _ONE:
                made[name] = self._convert(part, used)
            elif name in _LISTS:
                made[name] = [self._convert(each, used) for each in part]
            elif name in _MAPS:
                made[name] = {key: self._convert(each, used) for key, each in part.items()}
        if "$ref" in made:
            used.append(made["$ref"])
            made["$ref"] = f"#/$defs/{self._name(made['$ref'])}"
        if "discriminator" in schema and "oneOf" in made and "anyOf" not in made:
            made["anyOf"] = made.pop("oneOf")  # The tag tells apart those that overlap.
        _modernise(made)
        return _or_null(made) if schema.get("nullable") is True else made

    def _hide(self, made: dict[str, Any]) -> None:
        properties = made["properties"]
        ends = {name: followed(self._document, part) for name, part in properties.items()}
        hidden = {n for n, end in ends.items() if isinstance(end, dict) and end.get(self._hidden)}
        made["properties"] = {n: part for n, part in properties.items() if n not in hidden}
        if isinstance(made.get("required"), list):
            made["required"] = [name for name in made["required"] if name not in hidden]


def _modernise(made: dict[str, Any]) -> None:
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(made.get(exclusive), bool) and made.pop(exclusive) and bound in made:
            made[exclusive] = made.pop(bound)
    if isinstance(made.get("required"), bool):
        del made["required"]
    if made.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in made:
        made["format"] = "binary"


def _or_null(made: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(made.get("type"), str) or made.keys() & {*_LISTS, "$ref", "const"}:
        return {"anyOf": [made, {"type": "null"}]}
    if "enum" in made and None not in made["enum"]:
        made["enum"] = [*made["enum"], None]
    return made | {"type": list(dict.fromkeys([made["type"], "null"]))}
