"""Whom changes belong to."""

from dataclasses import dataclass

WIDTHS = ("block", "test", "class", "module", "package", "session", "run")


@dataclass(eq=False)
class Scope:
    """A test, a fixture, a block or the run. Compared by identity."""

    label: str
    """How errors name it."""
    width: str
    """One of WIDTHS."""
    file: "Scope | None" = None
    """The module that takes over its rows under reset = "module"."""
    key: str | None = None
    """What its random values are drawn from. With None, they go on from the scope around it."""
    keeps_rows: bool = False
    """For a module that `keep_rows` lists."""

    @property
    def rank(self) -> int:
        return WIDTHS.index(self.width)
