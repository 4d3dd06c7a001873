"""Each kind of global state that a test can leave dirty: how to read it, judge it and mend it."""

import os
import re
import sys
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, MutableMapping, MutableSequence
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from hermetic import callsite
from hermetic.determinism import wallclock
from hermetic.patching import when_imported
from hermetic.system import real

MISSING: Any = object()
State = dict[Any, Any]

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests|conftest)\.py$")
# These change the environment on their caller's behalf.
_GO_BETWEENS = ("os", "collections", "contextlib", "_pytest", "unittest", "mock", "dotenv")


class Leak(NamedTuple):
    name: str
    """What `tolerate_leaks` calls it."""
    what: str
    fix: str
    at: str | None = None


class Watcher(ABC):
    @abstractmethod
    def read(self) -> State:
        """The caller does not change it."""

    def glance(self) -> State:
        """As `read`, where only pytest has run since the last one."""
        return self.read()

    @abstractmethod
    def put(self, key: Any, value: Any) -> None: ...

    def mend(self, key: Any, value: Any, before: State) -> None:
        """As `put`, for a watcher that must know all that there was before."""
        self.put(key, value)

    @abstractmethod
    def judge(self, key: Any, old: Any, new: Any) -> Leak | bool:
        """A leak, or whether to put it back all the same."""

    def differences(self, before: State, after: State) -> list[Any]:
        if before is after or before == after:
            return []
        return [key for key in before | after if not self.same(before, after, key)]

    def same(self, before: State, after: State, key: Any) -> bool:
        return bool(before.get(key, MISSING) == after.get(key, MISSING))


def how(old: object, new: object) -> str:
    return "added" if old is MISSING else "removed" if new is MISSING else "changed"


class Cache(Watcher):
    """State that follows the rows: it is put back without a word, also after a checkpoint."""

    def judge(self, key: Any, old: Any, new: Any) -> bool:
        return True


class Environment(Watcher):
    _BY_PYTEST = b"PYTEST_CURRENT_TEST"
    _ITSELF = b"="  # No variable can have this name.

    def __init__(self) -> None:
        self._setters: dict[bytes, tuple[bool, str | None]] = {}
        self._environ: Any = os.environ
        self._putenv, self._unsetenv = os.putenv, os.unsetenv
        os.putenv, os.unsetenv = self._noting(os.putenv), self._noting(os.unsetenv)

    def close(self) -> None:
        os.putenv, os.unsetenv = self._putenv, self._unsetenv

    def _noting(self, change: Callable[..., None]) -> Callable[..., None]:
        def noted(name: Any, *value: Any) -> None:
            change(name, *value)
            if name != self._BY_PYTEST:
                self._setters[name] = _is_lazy(sys._getframe(1)), callsite.calling_line()

        return noted

    def read(self) -> State:
        state: State = self._environ._data.copy()  # Decoding them all would take 50 times as long.
        state.pop(self._BY_PYTEST, None)
        state[self._ITSELF] = os.environ is self._environ
        return state

    def put(self, key: bytes, value: Any) -> None:
        if key == self._ITSELF:
            os.environ = self._environ  # noqa: B003
        elif value is MISSING:
            del os.environb[key]
        else:
            os.environb[key] = value
        self._setters.pop(key, None)
        time.tzset()

    def judge(self, key: bytes, old: Any, new: Any) -> Leak | bool:
        if key == self._ITSELF:
            return Leak("os.environ", "replaced os.environ", "monkeypatch.setenv(...)")
        lazy, line = self._setters.get(key, (False, None))
        name = os.fsdecode(key)
        fix = f"monkeypatch.{f'delenv({name!r})' if new is MISSING else f'setenv({name!r}, ...)'}"
        return not lazy and Leak(name, f"{how(old, new)} os.environ[{name!r}]", fix, line)


def _is_lazy(frame: FrameType) -> bool:
    """Whether a library is setting itself up, or the app is supplying a default."""
    default = False
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _GO_BETWEENS:
        if frame.f_globals["__name__"].startswith(("_pytest", "unittest", "mock")):
            return False
        default |= frame.f_code.co_name == "setdefault"
        frame = frame.f_back
    file = frame.f_code.co_filename
    return callsite.is_library(file) or (default and not _TEST_FILE.search(file))


class WorkingDirectory(Watcher):
    def read(self) -> State:
        try:
            return {"cwd": real.getcwd()}
        except FileNotFoundError:
            return {"cwd": "a folder that is gone"}

    def put(self, key: str, value: str) -> None:
        if Path(value).is_dir():
            os.chdir(value)

    def judge(self, key: str, old: str, new: str) -> Leak:
        return Leak("cwd", f"changed the working directory to {new}", "monkeypatch.chdir(...)")


class ImportPath(Watcher):
    """Each entry, with how many times it is there and the first place that it has."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._entries: list[str] = []
        self._state: State = {}

    def read(self) -> State:
        if sys.path != self._entries:
            self._entries = list(sys.path)
            counts = Counter(self._entries)
            self._state = {entry: (n, self._entries.index(entry)) for entry, n in counts.items()}
        return self._state

    def same(self, before: State, after: State, key: str) -> bool:
        return bool(before.get(key, (0,))[0] == after.get(key, (0,))[0])

    def put(self, key: str, value: Any) -> None:
        copies, place = (0, 0) if value is MISSING else value
        while sys.path.count(key) > copies:
            sys.path.remove(key)
        while sys.path.count(key) < copies:
            sys.path.insert(place, key)

    def judge(self, key: str, old: Any, new: Any) -> Leak | bool:
        if new is not MISSING and (old is MISSING or new[0] > old[0]):
            if callsite.is_library(f"{key}/"):
                return False
            if old is not MISSING or Path(key).resolve() == self._root.resolve():
                return True  # As Alembic does for each command.
        what = f"{'added' if old is MISSING else 'removed'} the sys.path entry {key!r}"
        return Leak("sys.path", what, "monkeypatch.syspath_prepend(...)")


class Patches(Watcher):
    """Those begun with start(), in unittest.mock or its backport."""

    def read(self) -> State:
        modules = filter(None, map(sys.modules.get, ("unittest.mock", "mock.mock")))
        return {patch: True for module in modules for patch in module._patch._active_patches}

    def differences(self, before: State, after: State) -> list[Any]:
        return super().differences(before, after)[::-1]  # Of two on one name, the last goes first.

    def put(self, key: Any, value: Any) -> None:
        key.stop()

    def judge(self, key: Any, old: Any, new: Any) -> Leak | bool:
        if new is MISSING:
            return False
        name = "mock.patch.dict"
        if hasattr(key, "attribute"):
            name = f"{getattr(key.target, '__name__', type(key.target).__name__)}.{key.attribute}"
        fix = "`with mock.patch(...):`, or request.addfinalizer(patcher.stop)"
        return Leak(name, f"never stopped its patch of {name}", fix)


class Travels(Watcher):
    def read(self) -> State:
        return dict.fromkeys(wallclock.travels(), True)

    def put(self, key: Any, value: Any) -> None:
        wallclock.end_travel(key)

    def judge(self, key: Any, old: Any, new: Any) -> Leak | bool:
        if new is MISSING or wallclock.own_travel(key):
            return False
        return Leak("time_machine", "never stopped a time_machine.travel", "clock.set(...)")


class Freezes(Watcher):
    """freezegun keeps no list of the objects that could stop it."""

    def __init__(self) -> None:
        self._running: State = {}
        when_imported("freezegun.api", self._watch)

    def _watch(self, api: Any) -> None:
        freezer = api._freeze_time
        start, stop = freezer.start, freezer.stop

        def started(freeze: object) -> Any:
            self._running[freeze] = True
            return start(freeze)

        def stopped(freeze: object) -> None:
            self._running.pop(freeze, None)
            stop(freeze)

        freezer.start, freezer.stop = started, stopped

    def read(self) -> State:
        return self._running.copy()

    def put(self, key: Any, value: Any) -> None:
        key.stop()

    def judge(self, key: Any, old: Any, new: Any) -> Leak | bool:
        return new is not MISSING and Leak(
            "freezegun", "never stopped a freeze_time", "clock.set(...)"
        )


class ByIdentity(Watcher):
    def differences(self, before: State, after: State) -> list[Any]:
        return (
            []
            if before is after
            else [k for k in before | after if not self.same(before, after, k)]
        )

    def same(self, before: State, after: State, key: Any) -> bool:
        old, new = before.get(key, MISSING), after.get(key, MISSING)
        return old is new or (type(old) is type(new) in (str, int, float, bytes) and old == new)


class Modules(ByIdentity):
    def __init__(self) -> None:
        self._modules: list[object] = []
        self._state: State = {}

    def read(self) -> State:
        if [
            *sys.modules.values()
        ] != self._modules:  # A fifth of the time that comparing dicts takes.
            self._state = sys.modules.copy()
            self._modules = [*self._state.values()]
        return self._state

    def glance(self) -> State:
        return self._state if len(sys.modules) == len(self._state) else self.read()

    def put(self, key: str, value: Any) -> None:
        del sys.modules[key]
        if value is not MISSING:
            sys.modules[key] = value

    def mend(self, key: str, value: Any, before: State) -> None:
        """The project's modules that were imported over the fake are forgotten with it."""
        fake = sys.modules[key]
        self.put(key, value)
        members = getattr(fake, "__dict__", {})
        parts = [fake, *members.values(), *members.get("_mock_children", {}).values()]
        marks = {id(part) for part in parts if not isinstance(part, str | int | None)}
        for name in sys.modules.keys() - before.keys():
            names = vars(module) if type(module := sys.modules[name]) is ModuleType else {}
            file = names.get("__file__") or "<"
            own = not callsite.is_library(file) and not _TEST_FILE.search(file)
            if own and not marks.isdisjoint(map(id, names.values())):
                del sys.modules[name]
                package, _, last = name.rpartition(".")
                if getattr(sys.modules.get(package), last, None) is module:
                    delattr(sys.modules[package], last)

    def judge(self, key: str, old: Any, new: Any) -> Leak | bool:
        if new is MISSING or (old is MISSING and key.startswith(("_", "<"))):
            return False
        if issubclass(type(new), ModuleType) and object.__getattribute__(new, "__spec__"):
            return False
        maker = sys.modules.get(type(new).__module__)
        if (
            "-packages" in (getattr(maker, "__file__", None) or "")
            and "mock" not in type(new).__module__
        ):
            return False  # A library's own kind of module.
        fix = f"monkeypatch.setitem(sys.modules, {key!r}, fake)"
        return Leak(key, f"left a fake in sys.modules[{key!r}]", fix)


class Registry(ByIdentity):
    """A mapping by its keys, a set by its members, and a list by its items' identities."""

    def __init__(self, name: str, container: Any) -> None:
        self.name, self.container = name, container
        self._places: dict[Hashable, int] = {}

    def read(self) -> State:
        if isinstance(self.container, MutableMapping):
            return dict(self.container)
        if not isinstance(self.container, MutableSequence):
            return dict.fromkeys(self.container, True)
        seen: Counter[int] = Counter()
        state = {}
        for place, item in enumerate(self.container):
            seen[id(item)] += 1
            state[key := (id(item), seen[id(item)])] = item
            self._places.setdefault(key, place)
        return state

    def put(self, key: Any, value: Any) -> None:
        container = self.container
        if isinstance(container, MutableMapping):
            container.pop(key) if value is MISSING else container.__setitem__(key, value)
        elif not isinstance(container, MutableSequence):
            container.discard(key) if value is MISSING else container.add(key)
        elif value is MISSING:
            del container[max(n for n, item in enumerate(container) if id(item) == key[0])]
            del self._places[key]
        else:
            container.insert(self._places[key], value)

    def judge(self, key: Any, old: Any, new: Any) -> Leak:
        shown = key
        if isinstance(self.container, MutableSequence):
            shown = old if new is MISSING else new
        entry = getattr(shown, "__qualname__", None) or repr(shown)[:80]
        fix = "a fixture that undoes it, or monkeypatch.setitem(...)"
        return Leak(self.name, f"{how(old, new)} {entry} in the registry {self.name}", fix)
