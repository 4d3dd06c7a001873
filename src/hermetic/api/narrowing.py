"""How a new JSON Schema breaks the clients of an old one."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from hermetic.api.operations import Schema
from hermetic.errors import HermeticError

DEEPEST = 100
MOST_VARIANTS = 1000
_LOWER = ("minLength", "minItems", "minProperties")
_UPPER = ("maxLength", "maxItems", "maxProperties")
_ANYTHING: Schema = {}
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
Break = tuple[str, str]
"""A path such as ".lines[].price", and what has happened there."""


def breaks(old: Schema, new: Schema, *, sent: bool) -> list[Break]:
    """Clients either send the value, or read it."""
    return list(_Comparison(old, new, sent).of(old, new, 0))


def _refuse(what: str) -> HermeticError:
    fix = "simplify it, or take its operation out of the document"
    return HermeticError("X_OPENAPI_TOO_COMPLEX", f"a schema {what}", fix)


def _variants(schema: Any, root: Schema, within: tuple[str, ...] = ()) -> list[dict[str, Any]]:
    """Its alternatives, each with at most one type, and with no reference or combination on top."""
    if not isinstance(schema, Mapping):
        return [{}] if schema else []
    if len(within) > DEEPEST:
        raise _refuse(f"is nested over {DEEPEST} deep")
    own = {k: to for k, to in schema.items() if k not in ("$ref", "allOf", "anyOf", "oneOf")}
    if "const" in own:
        own["enum"] = [own["const"]]
    kinds = own.get("type") or sorted({_TYPES.get(type(e), "") for e in own.get("enum", ())})
    found = [own | {"type": kind} for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    found, deeper = found or [own], (*within, "")
    groups = [_variants(part, root, deeper) for part in schema.get("allOf", ())]
    for parts in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
        groups.append([each for part in parts for each in _variants(part, root, deeper)])
    if (reference := schema.get("$ref")) and reference not in within:
        target: Any = root
        for name in reference.split("/")[1:]:
            target = target.get(name.replace("~1", "/").replace("~0", "~"), {})
        groups.append(_variants(target, root, (*within, reference)))
    for group in groups:
        if len(found) * len(group) > MOST_VARIANTS:
            raise _refuse(f"has over {MOST_VARIANTS} alternatives")
        found = [_merged(a, b) for a in found for b in group if _fits(a, b) or _fits(b, a)]
    return found


def _merged(outer: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    return (inner | outer) | {
        "properties": {**inner.get("properties", {}), **outer.get("properties", {})},
        "required": [*inner.get("required", ()), *outer.get("required", ())],
    }


def _fits(narrow: Schema, wide: Schema) -> bool:
    kinds = narrow.get("type"), wide.get("type")
    return not kinds[1] or kinds[0] == kinds[1] or kinds == ("integer", "number")


def _named(variants: list[dict[str, Any]]) -> str:
    return " or ".join(dict.fromkeys(v.get("type") or "anything" for v in variants)) or "nothing"


class _Comparison:
    def __init__(self, old: Schema, new: Schema, sent: bool) -> None:
        self._old, self._new, self._sent = old, new, sent
        self._known: dict[tuple[int, int], list[Break]] = {}

    def of(self, old: Any, new: Any, depth: int) -> list[Break]:
        if depth > DEEPEST:
            raise _refuse(f"is nested over {DEEPEST} deep")
        if (key := (id(old), id(new))) not in self._known:
            self._known[key] = []  # A schema that holds itself.
            self._known[key] = list(dict.fromkeys(self._compare(old, new, depth)))[:20]
        return self._known[key]

    def _compare(self, old: Any, new: Any, depth: int) -> Iterator[Break]:
        before, after = _variants(old, self._old), _variants(new, self._new)
        made, taken = (before, after) if self._sent else (after, before)
        if not all(any(_fits(each, other) for other in taken) for each in made):
            yield "", f"was {_named(before)}, and is now {_named(after)}"
            return
        for was in before:
            alike = [now for now in after if _fits(was, now) or _fits(now, was)]
            if alike and all("enum" in now for now in alike):
                kept = {json.dumps(value) for now in alike for value in now["enum"]}
                gone = [v for v in map(json.dumps, was.get("enum", ())) if v not in kept]
                if gone:
                    yield "", f"has lost the value {', '.join(gone)}"
                elif self._sent and "enum" not in was and was.get("type") != "null":
                    yield "", "now takes only the values that it lists"
            yield from min(
                (list(self._pair(was, now, depth)) for now in alike), key=len, default=[]
            )

    def _pair(self, was: Schema, now: Schema, depth: int) -> Iterator[Break]:
        fields, kept = was.get("properties", {}), now.get("properties", {})
        needed, needs = was.get("required", ()), now.get("required", ())
        inside = [(f".{name}", fields[name], kept[name]) for name in fields if name in kept]
        for word, mark in (("items", "[]"), ("additionalProperties", ".*")):
            if word in was or word in now:
                pair = was.get(word, _ANYTHING), now.get(word, _ANYTHING)
                inside += [(mark, *pair)] if False not in pair else []
        if self._sent:
            yield from ((f".{name}", "is now required") for name in needs if name not in needed)
            if now.get("additionalProperties") is False:
                yield from ((f".{name}", "is now refused") for name in fields if name not in kept)
            yield from (("", text) for text in _tighter(was, now))
        else:
            for name in fields:
                if name not in kept:
                    yield f".{name}", "is gone"
                elif name in needed and name not in needs:
                    yield f".{name}", "may now be missing"
        for mark, old, new in inside:
            yield from ((mark + path, text) for path, text in self.of(old, new, depth + 1))


def _tighter(was: Schema, now: Schema) -> Iterator[str]:
    for sign, counts, words in (
        (1, _LOWER, ("minimum", "exclusiveMinimum")),
        (-1, _UPPER, ("maximum", "exclusiveMaximum")),
    ):
        for group in (*((word,) for word in counts), words):
            loosest = (0 if group[0] in _LOWER else float("-inf"), False, "")
            old, new = (
                max([loosest, *((sign * s[w], "excl" in w, w) for w in group if w in s)])
                for s in (was, now)
            )
            if new[:2] > old[:2]:
                yield f"now has the {new[2]} {now[new[2]]}"
    for word in ("pattern", "format", "multipleOf", "uniqueItems"):
        widened = word == "format" and now.get(word) in ("int64", "double")
        if now.get(word) and now[word] != was.get(word) and not widened:
            yield f"now has the {word} {json.dumps(now[word])}"
