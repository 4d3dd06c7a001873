"""Seed this process's random number generators and UUIDs. `secrets` and `ssl` are left alone.

Children import this at start-up, so it acts on each library only once that is loaded.
"""

import os
from _blake2 import blake2b
from itertools import count

from hermetic.determinism.shared import SEED, Shared
from hermetic.patching import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # How to seed a generator, how to save its state, and how to put that back.
    Generator = tuple[Callable[[int], object], Callable[[], Any], Callable[[Any], object]]
    Saved = tuple[int | None, dict[str, Any]]

_MULTICAST = 1 << 40  # Marks a UUID's node as no real network card's.
_UUID_STATE = (
    "_node",
    "_last_timestamp",
    "_last_timestamp_v6",
    "_last_timestamp_v7",
    "_last_counter_v7",
)

_generators: "dict[str, Generator]" = {}
_seed: int | None = None
_shared: Shared | None = None
_installed = False


def derive(*parts: object) -> int:
    """A number of 61 bits, which leaves a 64-bit counter room to go on from it."""
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=8).digest()) >> 3


def install(shared: Shared | None) -> Shared | None:
    """Number forked children in `shared`. Returns the one that it replaces."""
    global _installed, _shared
    if not _installed:
        _installed = True
        os.register_at_fork(after_in_child=seed_as_child)
        for name in _LIBRARIES:
            when_imported(name, _adopt)
    previous, _shared = _shared, shared
    return previous


def seed(number: int | None) -> None:
    """None goes back to chance."""
    global _seed
    _seed = number
    for name in _generators:
        _start(name)


def seed_as_child() -> None:
    if _shared:
        seed(derive(_shared.cells[SEED], _shared.count_child()))


def save() -> "Saved":
    return _seed, {name: get() for name, (_, get, _) in _generators.items()}


def restore(saved: "Saved") -> None:
    global _seed
    _seed, states = saved
    for name, (_, _, put) in _generators.items():
        if name in states:
            put(states[name])
        else:
            _start(name)


def _start(name: str) -> None:
    base = int.from_bytes(os.urandom(8)) if _seed is None else _seed
    _generators[name][0](base + _OFFSETS[name])


def _adopt(module: "Any") -> None:
    name = module.__name__
    try:
        _generators[name] = _LIBRARIES[name](module)
    except AttributeError:
        return  # The project's own package of that name.
    if _seed is not None:
        _start(name)
    # After its own handler, which seeds a forked child by chance.
    os.register_at_fork(after_in_child=lambda: _start(name))


def _stdlib(generator: "Any") -> "Generator":
    return generator.seed, generator.getstate, generator.setstate


def _numpy(module: "Any") -> "Generator":
    seed = module.seed
    return lambda n: seed(divmod(n % 2**64, 2**32)), module.get_state, module.set_state


class _UuidOs:
    """Stands in for `os` inside `uuid`, which also reaches names imported before we came.

    It has a stream of its own, so that a test's `random.seed(0)` repeats no primary key.
    """

    def __init__(self, uuid: "Any") -> None:
        self._uuid, self._next = vars(uuid), count().__next__
        self._names = [name for name in _UUID_STATE if name in self._uuid]
        uuid.os = self

    def __getattr__(self, name: str) -> "Any":
        return getattr(os, name)

    def urandom(self, size: int) -> bytes:
        if _seed is None:
            return os.urandom(size)
        return blake2b(b"%d" % self._next(), digest_size=size).digest()

    def seed(self, number: int) -> None:
        self._next = count(number).__next__
        self._uuid.update(dict.fromkeys(self._names))
        if _seed is not None:
            self._uuid["_node"] = number % 2**48 | _MULTICAST

    def getstate(self) -> "Any":
        return self._next, {name: self._uuid[name] for name in self._names}

    def setstate(self, state: "Any") -> None:
        self._next, variables = state
        self._uuid.update(variables)


_LIBRARIES: "dict[str, Callable[[Any], Generator]]" = {
    "random": _stdlib,
    "uuid": lambda module: _stdlib(_UuidOs(module)),
    "faker.generator": lambda module: _stdlib(module.random),
    "factory.random": lambda module: _stdlib(module.randgen),
    "numpy.random": _numpy,
}
_OFFSETS = {name: derive(name) for name in _LIBRARIES}
