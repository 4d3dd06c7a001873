"""The inputs that tenant B tries."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from hermetic.api import draws
from hermetic.api.operations import Call, Operation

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


def fullest(operation: Operation) -> Call:
    """With every optional field, since an id that may be left out is the likeliest to be trusted."""
    query = {
        p.name: draws.full(p.schema, p.name) for p in operation.parameters if p.place == "query"
    }
    body = operation.body and draws.full(operation.body.schema)
    return replace(draws.minimal_call(operation), query=query, body=body)


def swaps(own: Call, pairs: Iterable[tuple[Call, Call]]) -> Iterator[tuple[str | None, Leg]]:
    """B's input with one of A's ids at a time, since a check of one id hides the lack of another.

    Each pair is the same call, as B and as A would make it.
    """
    for ours, theirs in pairs:
        for place, name in differing(ours, theirs)[:MOST_SWAPS]:
            content, rest = given(theirs, place, name), getattr(own, place)
            if name is not None:
                content = {**(rest if isinstance(rest, Mapping) else {}), name: content}
            call = replace(own, **{place: content})
            yield name, Leg(f"with A's {name or place} among its own input", call)
