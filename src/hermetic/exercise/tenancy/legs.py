"""The inputs that tenant B tries."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from hermetic.api.operations import Call

_PLACES = ("path", "query", "header", "cookie", "body")
MOST_SWAPS = 12


@dataclass(frozen=True)
class Leg:
    words: str
    """What follows "tenant B" in a finding."""
    call: Call


def differing(ours: Call, theirs: Call) -> list[tuple[str, str | None]]:
    """The place and name of each input that stands for a tenant's row. A whole body has no name."""
    found: list[tuple[str, str | None]] = []
    for place in _PLACES:
        left, right = getattr(ours, place), getattr(theirs, place)
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            found += [(place, name) for name in left if left[name] != right.get(name, left[name])]
        elif left != right:
            found.append((place, None))
    return found


def given(call: Call, place: str, name: str | None) -> Any:
    return getattr(call, place) if name is None else getattr(call, place)[name]


def swaps(ours: Call, theirs: Call) -> Iterator[tuple[str | None, Leg]]:
    """B's input with one of A's ids at a time, since a check of one id hides the lack of another."""
    for place, name in differing(ours, theirs)[:MOST_SWAPS]:
        content = given(theirs, place, name)
        content = content if name is None else {**getattr(ours, place), name: content}
        call = replace(ours, **{place: content})
        yield name, Leg(f"with A's {name or place} among its own input", call)
