"""A datetime with no zone, whose meaning depends on the machine that reads it."""

import ast
from pathlib import Path

from hermetic.guards import Faults

_CLASS = "datetime.datetime"
_ZONE_AT = {_CLASS: 7, f"{_CLASS}.now": 0, f"{_CLASS}.fromtimestamp": 1}
_NEVER_ZONED = {
    f"{_CLASS}.utcnow": "now(UTC)",
    f"{_CLASS}.today": "now(UTC)",
    f"{_CLASS}.utcfromtimestamp": "fromtimestamp(seconds, UTC)",
}


def check(path: Path, tree: ast.Module) -> Faults:
    nodes = list(ast.walk(tree))
    names: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {a.asname or a.name: a.name for a in node.names if a.name == "datetime"}
        elif isinstance(node, ast.ImportFrom) and (node.module, node.level) == ("datetime", 0):
            for alias in node.names:
                if alias.name in ("datetime", "*"):
                    names[alias.asname or "datetime"] = _CLASS
    if not names:
        return
    zoned_later = {_given_a_zone(node) for node in nodes}
    for node in nodes:
        if node in zoned_later:
            continue
        if isinstance(node, ast.Call):
            name = _dotted(node.func, names)
            if name in _ZONE_AT and not _has_zone(node, _ZONE_AT[name]):
                fix = (
                    f"pass {'tzinfo' if name == _CLASS else 'tz'}=UTC, importing UTC from datetime"
                )
                yield node, f"{name}() with no zone gives a naive datetime", fix
        # Not only calls: `default=datetime.utcnow` is the commonest use.
        elif isinstance(node, ast.Attribute) and (name := _dotted(node, names)) in _NEVER_ZONED:
            fix = f"use datetime.{_NEVER_ZONED[name]}, importing UTC from datetime"
            yield node, f"{name} gives a naive datetime", fix
        elif isinstance(node, ast.keyword) and _dotted(node.value, names) == f"{_CLASS}.now":
            fix = "pass `lambda: datetime.now(UTC)`, importing UTC from datetime"
            yield node, f"{_CLASS}.now will be called with no zone", fix


def _dotted(node: ast.AST, names: dict[str, str]) -> str:
    tail = ""
    while isinstance(node, ast.Attribute):
        tail, node = f".{node.attr}{tail}", node.value
    return names.get(node.id, "") + tail if isinstance(node, ast.Name) else ""


def _has_zone(call: ast.Call, position: int) -> bool:
    given = call.args[position:] + [
        k.value for k in call.keywords if k.arg in ("tz", "tzinfo", None)
    ]
    given += [each for each in call.args if isinstance(each, ast.Starred)]
    return any(not isinstance(each, ast.Constant) or each.value is not None for each in given)


def _given_a_zone(node: ast.AST) -> ast.AST | None:
    """The call in `call().astimezone()`, `call().replace(tzinfo=...)` or `make_aware(call())`."""
    if not isinstance(node, ast.Call):
        return None
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
    if name in ("make_aware", "localize") and node.args:
        return node.args[0]
    replaces = name == "replace" and any(each.arg == "tzinfo" for each in node.keywords)
    if isinstance(node.func, ast.Attribute) and (replaces or name == "astimezone"):
        return node.func.value
    return None
