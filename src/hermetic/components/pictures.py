"""The pictures that a run must produce, known before anything starts, and their verdicts."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from hermetic import cache
from hermetic.components.library import Library
from hermetic.components.states import THEMES, State
from hermetic.errors import HermeticError

ROUTES = "_routes"
ROUTE_VIEWPORT = (1280, 800)


@dataclass(frozen=True)
class Wish:
    """Neither a route nor a component is everything."""

    route: str | None = None
    component: str | None = None
    state: str | None = None
    theme: str | None = None
    seeded: bool = False
    actor: bool = False
    rows: str | None = None
    """A named seed, in place of the generated rows."""
    label: str | None = None
    """That seed's row to sign in as."""
    deadline: float | None = None
    """Seconds for each picture. 0 is no deadline, and None the paced default."""


@dataclass
class Picture:
    name: str
    """The component's, or the route."""
    theme: str
    path: str
    command: str
    """Takes it again."""
    state: State | None = None
    audited: bool = False
    """Only a state's first picture is."""
    png: bytes = b""
    faults: list[HermeticError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.state.title if self.state else "Page"

    @property
    def viewport(self) -> tuple[int, int]:
        return self.state.viewport if self.state else ROUTE_VIEWPORT

    @property
    def zone(self) -> str:
        return self.state.zone if self.state else "UTC"

    @property
    def findings(self) -> list[HermeticError]:
        """One that was not taken is never green."""
        if self.faults or self.png:
            return self.faults
        return [HermeticError("X_SHOT_MISSING", f"{self.path} was not taken", self.command)]

    @property
    def size(self) -> tuple[int, int]:
        return int.from_bytes(self.png[16:20]), int.from_bytes(self.png[20:24])

    def data(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "state": self.state and self.state.slug,
            "theme": self.theme,
            "path": self.path,
            "taken": bool(self.png),
            "ok": not self.findings,
            "findings": [error.finding() for error in self.findings],
            "notes": self.notes,
            "command": self.command,
        }


def plan(library: Library, wish: Wish) -> list[Picture]:
    routes, shown = [wish.route] if wish.route else [], []
    if wish.component is not None:
        component = library.find(wish.component)
        shown = component.states if wish.state is None else [component.state(wish.state)]
    elif not routes:
        routes = list(dict.fromkeys(library.routes))
        if library.folders or not routes:
            shown = [state for each in library.every() for state in each.states]
    pictures = [_of_state(state, theme) for state in shown for theme in state.themes]
    pictures += [_of_route(route, theme, wish) for route in routes for theme in THEMES]
    if not (pictures := [each for each in pictures if wish.theme in (None, each.theme)]):
        cause = f"no state that was asked for has the {wish.theme} theme"
        raise HermeticError("X_SHOT_MISSING", cause, "leave --theme out")
    for first in {each.command: each for each in reversed(pictures)}.values():
        first.audited = True
    return pictures


def _of_state(state: State, theme: str) -> Picture:
    command = shlex.join(
        ["hermetic", "shot", "--component", state.component, "--state", state.slug]
    )
    return Picture(state.component, theme, f"{state}-{theme}.png", command, state)


def _of_route(route: str, theme: str, wish: Wish) -> Picture:
    """The digest tells /a/b from /a-b."""
    words = re.findall(r"[a-z0-9]+", route.lower()[:60]) or ["home"]
    who = "actor" if wish.actor or wish.label else "visitor"
    path = f"{ROUTES}/{'-'.join(words)}-{cache.digest(route)[:6]}/{who}-{theme}.png"
    flags = ["--actor"] if wish.actor else ["--seeded"] if wish.seeded else []
    flags += ["--rows", wish.rows] if wish.rows else []
    flags += ["--as", wish.label] if wish.label else []
    return Picture(route, theme, path, shlex.join(["hermetic", "shot", route, *flags]))
