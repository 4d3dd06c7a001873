"""Whom the running code tells when it reaches outside its process: a job's worker, or no one."""

from collections.abc import Callable
from contextvars import ContextVar

READS = ("GET", "HEAD", "OPTIONS", "")
"""The HTTP methods that change nothing. A connection that is not for HTTP has none."""


class Watcher:
    def step(self) -> None:
        """Something is about to be sent."""

    def crossed(self, kind: str, lost: Callable[[], Exception]) -> None:
        """It took effect. `lost` makes the error that its sender would see with no answer."""


NO_ONE = Watcher()
current = ContextVar("crossings", default=NO_ONE)
