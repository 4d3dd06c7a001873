"""Input drawn from JSON Schema: the same for the same seed and clock, and always valid."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Any

from hermetic.api.draws.drawing import EDGES, NOTHING, Drawer, Style
from hermetic.api.draws.shapes import shapes
from hermetic.api.operations import Call, Operation, Parameter, Schema
from hermetic.errors import HermeticError

_FIRST = (
    Style("low", "required", True),
    Style("high", "all", True),
    Style("low", "all", True),
    Style("high", "required", True),
    *(Style(mood, "all", True) for mood in ("plain", *EDGES[2:])),
)
_BRIEF = tuple(Style(mood, "all", True) for mood in ("high", "low", "nul", "null", "awkward"))
_THE_CLIENTS_OWN = ("accept", "authorization", "content-type", "content-length", "cookie", "host")


def seed_of(name: str) -> int:
    """FNV-1a, in 32 bits."""
    return reduce(lambda h, byte: (h ^ byte) * 0x01000193 % 2**32, name.encode(), 0x811C9DC5)


def minimal(schema: Schema, name: str = "") -> Any:
    """A plausible value with only what is required. None if the schema accepts nothing we draw."""
    return _plausible(schema, name, Style())


def full(schema: Schema, name: str = "") -> Any:
    """Like `minimal`, with every optional field. A schema within itself is drawn minimal."""
    return _plausible(schema, name, Style(keys="all"))


def _plausible(schema: Schema, name: str, style: Style) -> Any:
    try:
        value = Drawer(schema, name=name).draw(style)
    except HermeticError:  # `calls` reports a schema that cannot be used.
        return None
    return None if value is NOTHING else value


def minimal_call(operation: Operation) -> Call:
    """It has a body wherever one is described: few that are called optional really are."""
    return _plausible_call(operation, Style())


def full_call(operation: Operation) -> Call:
    return _plausible_call(operation, Style(keys="all"))


def _plausible_call(operation: Operation, style: Style) -> Call:
    parts: dict[str, Any] = {"path": {}, "query": {}, "header": {}, "cookie": {}}
    for each in filter(_is_drawn, operation.parameters):
        if each.required or style.keys == "all":
            value = _plausible(each.schema, each.name, style)
            if each.required or can_send(each, value):
                parts[each.place][each.name] = value
    body = operation.body
    return Call(**parts, body=_plausible(body.schema, "", style) if body else None)


def calls(operation: Operation, seed: int, count: int, *, brief: bool = False) -> list[Call]:
    """At most `count`, no two alike. The first four sit on the bounds; then come plain values,
    nulls, awkward text and numbers, the members of enums and unions, and mixtures.

    `brief` has the same kinds of value in fewer calls, each with every field, and no mixtures.
    """
    drawers = [(p, Drawer(p.schema, seed, p.name)) for p in operation.parameters if _is_drawn(p)]
    body = operation.body and Drawer(operation.body.schema, seed)
    is_json = bool(operation.body and "json" in operation.body.media_type)

    def later() -> Iterator[Style]:
        widest = max([drawer.widest for _, drawer in drawers] + [body.widest if body else 1])
        yield from [Style("plain", "all", True)] * min(widest, 2 * count)
        yield from [Style("mixed", "some", True)] * (0 if brief else count)

    found: list[Call] = []
    for style in chain(_BRIEF if brief else _FIRST, later()):
        if len(found) == count:
            break
        parts: dict[str, Any] = {"path": {}, "query": {}, "header": {}, "cookie": {}}
        for index, (each, drawer) in enumerate(drawers):
            some = style.keys == "some" and seed_of(f"{seed} {index} {len(found)}") >> 16 & 1
            if each.required or style.keys == "all" or some:
                value = drawer.draw(style)
                if not can_send(each, value):
                    value = drawer.draw(Style()) if each.required else NOTHING
                if value is not NOTHING:
                    parts[each.place][each.name] = value
                elif each.required:
                    raise drift(operation, [each.name])
        if body:
            parts["body"] = body.draw(style)
            if parts["body"] is NOTHING:
                raise drift(operation, drawable(operation)[1])
            if not is_json and isinstance(parts["body"], dict):  # A form has no way to say null.
                stand_ins = body.draw(Style())
                fields = {n: stand_ins.get(n) if v is None else v for n, v in parts["body"].items()}
                parts["body"] = {n: v for n, v in fields.items() if v is not None}
        if Call(**parts) not in found:
            found.append(Call(**parts))
    return found


def _is_drawn(parameter: Parameter) -> bool:
    return parameter.place != "header" or parameter.name.lower() not in _THE_CLIENTS_OWN


def can_send(parameter: Parameter, value: Any) -> bool:
    """Whether HTTP can carry it there, and it would still arrive at the same operation."""
    if value is NOTHING or value is None or value in ([], {}):
        return False
    text = str(value)
    if parameter.place == "path":
        return text.strip(".") != "" and "/" not in text
    plain = text.isascii() and text.isprintable() and not {*' ";\\'} & {*text}
    return parameter.place == "query" or plain


def drawable(operation: Operation) -> tuple[Operation, list[str]]:
    """The operation without the required inputs that nothing can be drawn for, and their names."""
    lacking = [
        each
        for each in operation.parameters
        if each.required and Drawer(each.schema, name=each.name).draw(Style()) is NOTHING
    ]
    names, body = [each.name for each in lacking], operation.body
    if body and (drawer := Drawer(body.schema)).draw(Style()) is NOTHING:
        rest = []
        for rules in (shape.rules for shape in shapes(body.schema, body.schema)):
            known, required = rules.get("properties", {}), rules.get("required", ())
            gone = [n for n in required if drawer.within(known.get(n, True), n) is NOTHING]
            if gone:
                rest.append({**rules, "required": [n for n in required if n not in gone]})
                names += gone
        schema = {"anyOf": rest, "$defs": body.schema.get("$defs", {})}
        body = replace(body, schema=schema) if rest else None
        names += [] if rest else ["body"]
    kept = tuple(each for each in operation.parameters if each not in lacking)
    return replace(operation, parameters=kept, body=body), list(dict.fromkeys(names))


def drift(operation: Operation, names: list[str]) -> HermeticError:
    bound = ", ".join(f'"{name}": ...' for name in names)
    return HermeticError(
        "X_CONTRACT_DRIFT",
        f"the schema of {operation.name} refused every draw of {', '.join(names)}",
        f'"{operation.name}": hermetic.Override(input=lambda drawn, rows: {{**drawn, {bound}}})',
        meta={"key": ", ".join(names), "fields": names},
    )
