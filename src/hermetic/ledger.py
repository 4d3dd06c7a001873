"""Errors that fail the running test even if the app swallows them, in this process or a child."""

import json
from collections.abc import Callable

from hermetic import system
from hermetic.errors import HermeticError

FILE = "ledger"

_entries: list[HermeticError] = []
_outbox: str | None = None
phase = ""
"""Said of whatever is recorded now, unless a test is running."""
collectors: list[Callable[[], None]] = []
"""Each records what it has heard from elsewhere."""


def record(error: HermeticError) -> HermeticError:
    if _outbox:
        post(_outbox, {"finding": error.finding()})
    else:
        cause = f"{error.cause}\n{phase}" if phase else error.cause
        _entries.append(HermeticError(error.code, cause, error.fix, at=error.at, meta=error.meta))
    return error


def enter(new_phase: str) -> None:
    global phase
    for collect in collectors:
        collect()
    phase = new_phase


def take() -> list[HermeticError]:
    """Each distinct error since the last call."""
    enter(phase)
    taken: dict[str, HermeticError] = {}
    while _entries:  # One by one, since another thread may be adding more.
        error = _entries.pop(0)
        taken.setdefault(str(error), error)
    return list(taken.values())


def forward_to(folder: str | None) -> str | None:
    """Send records to the sandbox of that folder. Returns where they went before."""
    global _outbox
    before, _outbox = _outbox, folder
    _entries.clear()
    return before


def post(folder: str, message: dict[str, object]) -> None:
    system.append(f"{folder}/{FILE}", json.dumps(message).encode() + b"\n")
