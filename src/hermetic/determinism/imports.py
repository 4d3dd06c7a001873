"""Know when an import begins and ends."""

import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


@contextmanager
def wrapped(context: Callable[[str], AbstractContextManager[None]]) -> Iterator[None]:
    """Run each outermost import within `context(name)`.

    Python has no hook for an import's end. Its lock is the one seam that adds no frame between a
    module and its importer, which warnings and tracebacks would show.
    """
    bootstrap: Any = vars(importlib)["_bootstrap"]
    original = bootstrap._ModuleLockManager
    importing: set[int] = set()

    class Watched(original):  # type: ignore[misc,valid-type]
        within: AbstractContextManager[None] | None = None

        def __enter__(self) -> None:
            super().__enter__()
            if threading.get_ident() not in importing:
                importing.add(threading.get_ident())
                self.within = context(self._name)
                self.within.__enter__()

        def __exit__(self, *exception: object) -> None:
            try:
                if self.within:
                    self.within.__exit__(None, None, None)
                    importing.discard(threading.get_ident())
            finally:
                super().__exit__(*exception)

    bootstrap._ModuleLockManager = Watched
    try:
        yield
    finally:
        bootstrap._ModuleLockManager = original
