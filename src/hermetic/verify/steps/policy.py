"""Each permission that is asked for exists, and each operation that answers anyone is meant to."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path

from hermetic import layout
from hermetic.errors import HermeticError, nearest
from hermetic.verify import inventory, syntax
from hermetic.verify.step import Context, Outcome

_TABLE = "[tool.hermetic.verify.policy]"
_ASKING = re.compile(r"a?has_perms?|permission_required\w*|with_perm|get_objects_for_user")
_PERMISSION = re.compile(r"\w+\.\w+")
_TAG = re.compile(r"\{[%{].{0,1000}?[%}]\}")
_IN_A_TAG = re.compile(r"""(?<![\w.])perms\.(\w+\.\w+)|["'](\w+\.\w+)["'] (?:not )?in perms\b""")


def run(context: Context) -> Outcome:
    settings = context.settings.table("policy").only("permissions", "exempt")
    findings: list[HermeticError] = []
    used = []
    if layout.django_environment(context.config):
        used = list(_used(context, tuple(settings.reasons("exempt")), findings))
    asked, answering = _anonymous(context)
    if not used and not asked:
        return Outcome(findings, skipped="no permission is asked for, and no operation was called")
    note = f"{len({name for name, _ in used})} permissions, {len(asked)} operations"
    if not used and not answering:
        return Outcome(findings, note=note)
    found = inventory.of(context)
    known = [*(found["permissions"] or ()), *settings.reasons("permissions")]
    findings += [_unknown(name, at, known) for name, at in used if name not in known]
    findings += [_unguarded(name) for name in answering if name not in found["public"]]
    return Outcome(findings, note=note, facts={inventory.FACT: found})


def _anonymous(context: Context) -> tuple[list[str], list[str]]:
    """The operations that were called with no sign-in, and those of them that answered."""
    facts = context.earlier.get("exercise", {})
    if context.config.app and "exercise" not in context.earlier:  # It was left out by --only.
        from hermetic.verify.steps import exercise

        facts = exercise.run(context).facts
    return facts.get("_asked", []), facts.get("anonymous", [])


def _used(
    context: Context, exempt: tuple[str, ...], findings: list[HermeticError]
) -> Iterator[tuple[str, str]]:
    """Each permission that is written out in full, with its file and line."""
    names = [
        n for n in context.files if not syntax.TEST.search(n) and not syntax.matches(n, exempt)
    ]
    root = context.config.root
    names = [n for n in names if n.endswith((".py", ".html")) and _mentions(root / n)]
    for name, _, tree in syntax.trees(context, names, findings):
        for node in (
            each for asking in _asking(tree) for each in getattr(asking, "elts", [asking])
        ):
            if _PERMISSION.fullmatch(text := syntax.string(node) or ""):
                yield text, f"{name}:{node.lineno}"
    for name in names:
        if name.endswith(".html"):
            lines = (root / name).read_text("utf-8", errors="replace").split("\n")
            for number, line in enumerate(lines, 1):
                for dotted, quoted in _IN_A_TAG.findall(" ".join(_TAG.findall(line))):
                    yield dotted or quoted, f"{name}:{number}"


def _mentions(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.search(rb"perm|_for_user", file.read(syntax.LARGEST)))


def _asking(tree: ast.Module) -> Iterator[ast.expr]:
    nodes = list(ast.walk(tree))
    yield from (to for name, to in syntax.assignments(nodes) if name == "permission_required")
    for node in nodes:
        if isinstance(node, ast.Call) and _ASKING.fullmatch(syntax.last_name(node.func)):
            yield from node.args[:2]
            yield from (each.value for each in node.keywords if "perm" in (each.arg or ""))


def _unknown(name: str, at: str, known: list[str]) -> HermeticError:
    guess = f'did you mean "{nearest(name, known)}"? If not, ' if known else ""
    app, codename = name.split(".")
    return HermeticError(
        "X_PERMISSION_UNKNOWN",
        f'no model declares the permission "{name}", so only superusers have it',
        f'{guess}add ("{codename}", "what it allows") to Meta.permissions of a model of {app}\n'
        f'or if a backend grants it, under {_TABLE} write: permissions."{name}" = "why"',
        at=at,
    )


def _unguarded(name: str) -> HermeticError:
    return HermeticError(
        "X_OPERATION_UNGUARDED",
        f"{name} answers a caller who has not signed in",
        "make it require a signed-in caller, or if it is meant, in exercise.py: "
        f'public={{{json.dumps(name, ensure_ascii=False)}: "why"}}',
    )
