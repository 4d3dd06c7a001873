"""Put back the caches and throttles in the app's memory. The sandbox does Django's and Redis."""

import gc
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from hermetic import callsite

_STORES = (
    ("limits.storage.memory", "MemoryStorage", "reset"),
    ("cachelib.simple", "SimpleCache", "clear"),
    ("cachetools", "Cache", "clear"),
)
_NAMED = re.compile(r"cache|memo(?!r)|throttl|rate_?limit|hits|attempts", re.I)


def find() -> list[Callable[[], object]]:
    """What clears each. A function with no parameters caches a setting or a client, and is left."""
    found: list[Callable[[], object]] = []
    for module, name, method in _STORES:
        if kind := getattr(sys.modules.get(module), name, None):
            found += [getattr(it, method) for it in gc.get_objects() if kind in type(it).__mro__]
    for name, content in own_globals():
        if type(content).__name__ == "_lru_cache_wrapper":
            if getattr(getattr(content.__wrapped__, "__code__", None), "co_argcount", 0):
                found.append(content.cache_clear)
        elif issubclass(type(content), dict) and _NAMED.search(name) and not content:
            found.append(content.clear)
    return found


def own_globals() -> Iterator[tuple[str, Any]]:
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if isinstance(file := names.get("__file__"), str) and not callsite.is_library(file):
            yield from ((name, it) for name, it in list(names.items()) if not name.startswith("__"))
