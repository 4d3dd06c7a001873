"""Tell the objects that outlive a test from those that a test makes for itself."""

import sys
from typing import Any
from weakref import WeakSet

from hermetic import ledger
from hermetic.hooks import around


def instances(kind: Any) -> "WeakSet[Any]":
    """From now on, those made at import or by a wider fixture."""
    found: WeakSet[Any] = WeakSet()

    @around(kind, "__init__")
    def _(create: Any, self: Any, *args: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        create(self, *args, **keywords)
        if ledger.phase or _importing():
            found.add(self)

    return found


def _importing() -> bool:
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        if frame.f_code.co_name == "_find_and_load":
            return True
    return False
