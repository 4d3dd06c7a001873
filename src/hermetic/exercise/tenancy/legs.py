"""The inputs that tenant B tries."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from hermetic.api import draws
from hermetic.api.operations import Call, Operation
from hermetic.exercise import recipes

MOST_SWAPS, _MOST_NESTED = 32, 3


@dataclass(frozen=True)
class Leg:
    words: str
    """What follows "tenant B" in a finding."""
    call: Call


def differing(ours: Call, theirs: Call) -> list[tuple[str, str | None]]:
    """The place and name of each input that stands for a tenant's row. A whole body has no name."""
    found: list[tuple[str, str | None]] = []
    for place in recipes.PARTS:
        left, right = getattr(ours, place), getattr(theirs, place)
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            found += [(place, name) for name in left if left[name] != right.get(name, left[name])]
        elif left != right:
            found.append((place, None))
    return found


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
            where = (place,) if name is None else (place, name)
            left, right = (recipes.read(recipes.parts(call), where) for call in (ours, theirs))
            for content in (right, *_one_at_a_time(left, right)):
                call = Call(**recipes.written(recipes.parts(own), where, content))
                yield name, Leg(f"with A's {name or place} among its own input", call)


def _one_at_a_time(ours: Any, theirs: Any) -> list[Any]:
    """The same within a field that holds a few ids, such as the line of an order."""
    inner = [(at, to) for at, to in recipes.leaves(theirs) if recipes.read(ours, at) != to]
    return [recipes.written(ours, at, to) for at, to in inner] if len(inner) <= _MOST_NESTED else []
