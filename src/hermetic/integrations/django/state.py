"""Django's global state: caches that would hold an undone row, and signal receivers."""

import sys
import weakref
from typing import Any

from hermetic import callsite
from hermetic.determinism.watchers import MISSING, ByIdentity, Cache, Leak, State, how
from hermetic.hooks import around
from hermetic.integrations.django import caches

_GO_BETWEENS = (
    *("django/dispatch/dispatcher.py", "django/db/models/signals.py", "django/db/models/utils.py"),
    *("django/apps/registry.py", "hermetic/hooks.py"),
)


class LocalMemory(Cache):
    def __init__(self, locmem: Any) -> None:
        self._caches, self._expiries = locmem._caches, locmem._expire_info

    def read(self) -> State:
        return {
            (name, key): (content, self._expiries[name].get(key))
            for name, cache in list(self._caches.items())
            for key, content in list(cache.items())
        }

    def put(self, key: Any, value: Any) -> None:
        for stores, part in ((self._caches, 0), (self._expiries, 1)):
            store(stores[key[0]], key[1], value if value is MISSING else value[part])


class Files(Cache):
    def __init__(self, _: Any) -> None:
        self._folder = caches.folder()

    def read(self) -> State:
        return {path: path.read_bytes() for path in self._folder.glob("*/*.djcache")}

    def put(self, key: Any, value: Any) -> None:
        if value is MISSING:
            key.unlink(missing_ok=True)
        else:
            key.write_bytes(value)


class ContentTypes(Cache, ByIdentity):
    def __init__(self, models: Any) -> None:
        self._cache = models.ContentType.objects._cache

    def read(self) -> State:
        return {
            (alias, key): row
            for alias, rows in list(self._cache.items())
            for key, row in list(rows.items())
        }

    def put(self, key: Any, value: Any) -> None:
        store(self._cache.setdefault(key[0], {}), key[1], value)


class Sites(Cache):
    """Emptied, since a test may have changed a cached object itself."""

    def __init__(self, models: Any) -> None:
        self._models = models

    def read(self) -> State:
        return dict.fromkeys(self._models.SITE_CACHE, object())

    def put(self, key: Any, value: Any) -> None:
        self._models.SITE_CACHE.pop(key, None)


class Activated(Cache):
    """The current language or time zone, which a middleware sets and never takes back."""

    def __init__(self, module: Any) -> None:
        self._active = module._active

    def read(self) -> State:
        value = getattr(self._active, "value", MISSING)
        return {} if value is MISSING else {"value": value}

    def put(self, key: Any, value: Any) -> None:
        delattr(self._active, key) if value is MISSING else setattr(self._active, key, value)


def store(mapping: Any, key: Any, value: Any) -> None:
    if value is MISSING:
        mapping.pop(key, None)
    else:
        mapping[key] = value


class Signals(ByIdentity):
    """Only what the project's own code connects and disconnects: libraries do both lazily."""

    def __init__(self, dispatcher: Any) -> None:
        self._state: State = {}
        self._lines: dict[Any, str | None] = {}
        for name in ("connect", "disconnect"):
            around(dispatcher.Signal, name)(self._noting)

    def _noting(self, change: Any, signal: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        before = {entry[0]: entry for entry in signal.receivers}
        result = change(signal, *args, **keywords)
        frame = sys._getframe(2)
        while frame.f_back and frame.f_code.co_filename.endswith(_GO_BETWEENS):
            frame = frame.f_back
        after = {entry[0]: entry for entry in signal.receivers}
        own = not callsite.is_library(frame.f_code.co_filename)
        for key in before.keys() ^ after.keys():
            self._lines[weakref.ref(signal), key] = callsite.calling_line() if own else None
            self._state = self._state.copy()
            store(self._state, (weakref.ref(signal), key), after.get(key, MISSING))
        return result

    def read(self) -> State:
        return self._state

    def same(self, before: State, after: State, key: Any) -> bool:
        return (key in before) == (key in after)

    def put(self, key: Any, value: Any) -> None:
        signal = key[0]()
        with signal.lock:
            signal.receivers = [entry for entry in signal.receivers if entry[0] != key[1]]
            signal.receivers += [] if value is MISSING else [value]
            signal.sender_receivers_cache.clear()
        self._state = self._state.copy()
        store(self._state, key, value)

    def judge(self, key: Any, old: Any, new: Any) -> Leak | bool:
        entry, signal = old if new is MISSING else new, key[0]()
        receiver = entry[1]() if isinstance(entry[1], weakref.ReferenceType) else entry[1]
        if signal is None or receiver is None or not self._lines.get(key):
            return False
        if any(each[0] == key[1] for each in signal.receivers) == (new is MISSING):
            return False  # Its list was put back by other means, as by factory_boy.
        what = f"{how(old, new)} the signal receiver {getattr(receiver, '__qualname__', receiver)}"
        return Leak(
            "django.signals",
            what,
            "a fixture that connects or disconnects it again",
            self._lines[key],
        )
