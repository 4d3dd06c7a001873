"""Changes to an OpenAPI document that break the clients of the committed one."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hermetic.api import documents, narrowing, openapi
from hermetic.api.operations import Operation, Schema
from hermetic.errors import HermeticError

Document = Mapping[str, Any]
_PARAMETER = re.compile(r"\{([^{}]*)\}")


def version(document: Document) -> str:
    info = document.get("info")
    return str(info.get("version", "")) if isinstance(info, dict) else ""


def is_later(new: str, old: str) -> bool:
    """By the numbers in them, or with none by being another."""
    numbers = [[int(n) for n in re.findall(r"\d{1,30}", each)] for each in (new, old)]
    if not all(numbers):
        return bool(new) and new != old
    longest = max(map(len, numbers))
    later, earlier = (each + [0] * (longest - len(each)) for each in numbers)
    return later > earlier


def unversioned(old: Document, new: Document, file: str) -> list[HermeticError]:
    """One finding for each operation that has broken, unless the version has gone up."""
    if is_later(version(new), version(old)):
        return []
    return [
        HermeticError(
            "X_CONTRACT_BREAKING_CHANGE",
            "\n".join([f"{name} breaks the clients of version {version(old)}:", *changes]),
            f"undo the change, or raise the app's API version above {version(old)} and run: "
            "hermetic manifest",
            at=file,
        )
        for name, changes in breaking(old, new).items()
    ]


def breaking(old: Document, new: Document) -> dict[str, list[str]]:
    """By operation. The name of a path's parameter is no part of the contract."""
    current = {_PARAMETER.sub("{}", each.name): each for each in openapi.operations(new)}
    found = {}
    for was in openapi.operations(old):
        now = current.get(_PARAMETER.sub("{}", was.name))
        if changes := [*_inputs(was, now), *_answers(was, now)] if now else ["it is gone"]:
            found[was.name] = changes
    return found


def _inputs(was: Operation, now: Operation) -> Iterator[str]:
    renamed = dict(zip(_PARAMETER.findall(now.path), _PARAMETER.findall(was.path), strict=True))
    before = {(each.place, _folded(each.place, each.name)): each for each in was.parameters}
    for each in now.parameters:
        name = renamed.get(each.name, "") if each.place == "path" else each.name
        old = before.get((each.place, _folded(each.place, name)))
        label = f"the {each.place} parameter {each.name}"
        if each.required and each.place != "path" and not (old and old.required):
            yield f"{label} is now required"
        if old:
            yield from _worded(label, old.schema, each.schema, sent=True)
    if now.body and now.body.required and not (was.body and was.body.required):
        yield "the body is now required"
    if was.body and now.body:
        if was.body.media_type != now.body.media_type:
            yield f"the body was {was.body.media_type}, and is now {now.body.media_type}"
        yield from _worded("body", was.body.schema, now.body.schema, sent=True)


def _folded(place: str, name: str) -> str:
    return name.lower() if place == "header" else name


def _answers(was: Operation, now: Operation) -> Iterator[str]:
    for status, old in was.responses.items():
        if not status.startswith("2"):
            continue
        if (key := next((k for k in (status, "2XX") if k in now.responses), None)) is None:
            yield f"it no longer answers {status}"
        elif old is not None and (new := now.responses[key]) is not None:
            yield from _worded("answer", old, new, sent=False)
        elif old:
            yield f"its answer {status} has no JSON any more"


def _worded(label: str, old: Schema, new: Schema, *, sent: bool) -> list[str]:
    return [f"{label}{path} {text}" for path, text in narrowing.breaks(old, new, sent=sent)]


def assert_matches_openapi(document: Document, committed: Document | str | Path) -> None:
    """Fail if `document` breaks a client of `committed`, whatever their versions say.

    A path is from the project's folder. Additions pass.
    """
    __tracebackhide__ = True
    if isinstance(committed, str | Path):
        from hermetic import sandbox

        committed = documents.read(sandbox.active().config.root / committed)
    if found := breaking(documents.checked(committed), documents.checked(document)):
        lines = (f"{name}: {change}" for name, changes in found.items() for change in changes)
        raise AssertionError(
            "\n".join(["the API breaks the committed document's clients:", *lines])
        )
