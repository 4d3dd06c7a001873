"""Named sets of rows, for tests and for a development database. A replay writes nothing."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from hermetic.errors import HermeticError, nearest
from hermetic.factories import overrides, seeding
from hermetic.factories.declared import Factory
from hermetic.factories.handle import Factories

_F = TypeVar("_F", bound=Callable[["Seed"], object])

_declared: dict[str, Callable[["Seed"], object]] = {}


def seed(name: str) -> Callable[[_F], _F]:
    """Declares the function that it decorates, which takes a `Seed`."""

    def declare(function: _F) -> _F:
        _declared[name] = function
        return function

    return declare


class Seed:
    def __init__(self, running: seeding.Seeding) -> None:
        self._seeding = running
        self.rows: dict[str, Any] = {}
        """Those that have a label."""

    def create(self, target: Any, label: str | None = None, /, **values: Any) -> Any:
        """A row of a table, model or declared factory. Its key follows from its label."""
        __tracebackhide__ = True
        if label in self.rows:
            cause = f"the seed {self._seeding.name!r} uses the label {label!r} twice"
            raise HermeticError("X_TEST_FACTORY_INVALID", cause, "give each row its own")
        with seeding.within(self._seeding.next("call") if label is None else label):
            row = (
                target.create(**values)
                if isinstance(target, Factory)
                else Factories().create(target, **values)
            )
        if label is not None:
            self.rows[label] = row
        return row

    def pick(self, *labels: str) -> Any:
        """The row of one label, or a tuple of several."""
        __tracebackhide__ = True
        for label in labels:
            if label not in self.rows:
                raise overrides.unknown(
                    f"label in the seed {self._seeding.name!r} called", label, self.rows
                )
        return (
            self.rows[labels[0]]
            if len(labels) == 1
            else tuple(self.rows[label] for label in labels)
        )


def run(name: str) -> Seed:
    """A seed that no imported module declares is looked for in the module `seeds`."""
    __tracebackhide__ = True
    if name not in _declared and find_spec("seeds"):
        import_module("seeds")
    if name not in _declared:
        fix = (
            f"write {nearest(name, _declared)!r}"
            if _declared
            else f'declare it in seeds.py: @hermetic.seed("{name}")'
        )
        raise HermeticError("X_TEST_FACTORY_INVALID", f"there is no seed {name!r}", fix)
    with seeding.running(name) as running:
        _declared[name](made := Seed(running))
    return made
