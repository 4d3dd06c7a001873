"""Whom changes belong to."""

from dataclasses import dataclass


@dataclass(eq=False)
class Scope:
    """A test, a fixture, a block or the run. Compared by identity."""

    label: str
    """How errors name it."""
    width: str
    """One of "block", "test", "class", "module", "package", "session" and "run"."""
    file: "Scope | None" = None
    """The module that takes over its rows under reset = "module"."""
