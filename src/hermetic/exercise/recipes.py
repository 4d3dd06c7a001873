"""How a call is made, in terms that hold for either tenant and in any world."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from hermetic.api.operations import Call

Place = tuple[str | int, ...]
"""Such as ("body", "lines", 0, "product_id")."""
PARTS = ("path", "query", "header", "cookie", "body")
GONE: Any = object()


@dataclass(frozen=True)
class Bound:
    """A column of one of the tenant's rows."""

    table: str
    column: str
    row: int = 0
    """0 is the actor's own, and -1 the last."""
    form: str = "json"
    """Or "text", or "stored" for the value as the driver gives it."""


@dataclass(frozen=True)
class Recipe:
    input: dict[str, Any] = field(default_factory=dict, repr=False)
    """The parts of a Call, with a Bound wherever a row's value goes."""
    kept: frozenset[Place] = frozenset()
    """What the app asked for beyond its schema, and so stays when input is drawn."""
    seat: int = 0
    role: str = ""
    group: tuple[str, str, str] | None = None
    """The table, column and name of one that the app asked for, and that no migration makes."""
    platform_wide: bool = False
    """Only a flag such as is_superuser got through, and such an actor crosses tenants by right."""
    detached: bool = False
    """The row in the path is to be deleted, so no other row points at it."""

    def at(self, place: Place) -> Any:
        return read(self.input, place)

    def having(self, place: Place, content: Any, *, keep: bool = True) -> "Recipe":
        kept = self.kept | {place} if keep and content is not GONE else self.kept - {place}
        return replace(self, input=written(self.input, place, content), kept=kept)

    def bound(self) -> list[tuple[Place, Bound]]:
        return [(place, leaf) for place, leaf in leaves(self.input) if isinstance(leaf, Bound)]


def parts(call: Call) -> dict[str, Any]:
    return {name: getattr(call, name) for name in PARTS}


def leaves(content: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(content, dict | list):
        for step, part in content.items() if isinstance(content, dict) else enumerate(content):
            yield from leaves(part, (*place, step))
    else:
        yield place, content


def mapped(content: Any, change: Callable[[Place, Any], Any], place: Place = ()) -> Any:
    if isinstance(content, dict):
        return {name: mapped(part, change, (*place, name)) for name, part in content.items()}
    if isinstance(content, list):
        return [mapped(part, change, (*place, at)) for at, part in enumerate(content)]
    return change(place, content)


def read(content: Any, place: Place) -> Any:
    for step in place:
        try:
            content = cast(Any, content)[step] if isinstance(content, dict | list) else GONE
        except (LookupError, TypeError):
            return GONE
    return content


def written(content: Any, place: Place, leaf: Any) -> Any:
    """A copy, with the containers on the way made where they are missing."""
    if not place:
        return leaf
    step = place[0]
    inner = written(read(content, (step,)), place[1:], leaf)
    if isinstance(step, int):
        items = content if isinstance(content, list) else []
        return [*items[:step], *([] if inner is GONE else [inner]), *items[step + 1 :]]
    fields = {**(content if isinstance(content, dict) else {}), step: inner}
    return {name: part for name, part in fields.items() if part is not GONE}


def name_of(place: Place) -> str:
    return next(step for step in reversed(place) if isinstance(step, str))
