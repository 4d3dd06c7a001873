"""Know when an import begins and ends."""

import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from hermetic import callsite

# The second came with Python 3.15, for dotted names.
_LOCKS = ("_ModuleLockManager", "_HierarchicalLockManager")


@contextmanager
def wrapped(context: Callable[[str, bool], AbstractContextManager[None]]) -> Iterator[None]:
    """Run imports within `context(name, outermost)`, but for those inside a loaded library.

    Python has no hook for an import's end. Its lock is the one seam that adds no frame between a
    module and its importer, which warnings and tracebacks would show.
    """
    bootstrap: Any = vars(importlib)["_bootstrap"]
    originals = {name: getattr(bootstrap, name) for name in _LOCKS if name in vars(bootstrap)}
    importing: set[int] = set()

    class Watched:
        within: AbstractContextManager[None] | None = None

        def __init__(self, original: Any, name: str) -> None:
            self._lock, self._name = original(name), name

        def __enter__(self) -> None:
            self._lock.__enter__()
            self.outermost = threading.get_ident() not in importing
            importing.add(threading.get_ident())
            if self.outermost or not _is_in_a_library(self._name):
                self.within = context(self._name, self.outermost)
                self.within.__enter__()

        def __exit__(self, *exception: object) -> None:
            try:
                if self.within:
                    self.within.__exit__(None, None, None)
            finally:
                if self.outermost:
                    importing.discard(threading.get_ident())
                self._lock.__exit__(*exception)

    vars(bootstrap).update({name: partial(Watched, kind) for name, kind in originals.items()})
    try:
        yield
    finally:
        vars(bootstrap).update(originals)


def _is_in_a_library(name: str) -> bool:
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names:
        return True
    path = getattr(sys.modules.get(package), "__dict__", {}).get("__file__")
    return isinstance(path, str) and callsite.is_library(path)
