"""Tell the objects that outlive a test from those that a test makes for itself."""

import sys
from typing import Any
from weakref import WeakSet

from hermetic import ledger


def instances(kind: Any) -> "WeakSet[Any]":
    """From now on, those made at import or by a wider fixture."""
    found: WeakSet[Any] = WeakSet()

    def create(cls: type, *args: Any, **keywords: Any) -> Any:
        instance: Any = object.__new__(cls)
        if ledger.phase or _importing():
            found.add(instance)
        return instance

    kind.__new__ = create  # Not __init__, whose code SQLAlchemy reads for its parameters.
    return found


def _importing() -> bool:
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        if frame.f_code.co_name == "_find_and_load":
            return True
    return False
