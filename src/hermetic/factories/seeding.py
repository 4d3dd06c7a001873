"""A named seed while it runs. Its rows' keys come from labels, so that a replay finds them."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hermetic.database.catalog import Column, Table
from hermetic.determinism.randomness import derive
from hermetic.factories import counters, values
from hermetic.factories.nodes import Node
from hermetic.factories.rules import Rules


@dataclass
class Seeding:
    name: str
    outside: dict[Hashable, int]
    """The counters as they will be once it ends."""
    place: tuple[object, ...] = ()
    """The label, or else the ordinal, of the call that is under way."""
    taken: dict[Any, Node] = field(default_factory=dict)

    def next(self, what: Hashable) -> tuple[object, ...]:
        """A name for the next of these, which calls with other labels do not shift."""
        where = (self.name, self.place, what)
        return (*where, counters.advance(counters.current, where))

    def number(self, sequence: Hashable) -> int:
        """A declared factory counts on through a seed, and a replay gets the same numbers."""
        if not self.outside.get(turn := self.next(sequence)):
            self.outside[turn] = counters.advance(self.outside, sequence)
        return self.outside[turn]

    def name_row(self, rules: Callable[[Table], Rules], node: Node) -> None:
        table = node.table
        identity = self.next(table.name)
        for name in table.primary:
            column = table.columns[name]
            if name in node.given:
                continue
            free = name not in table.referring and not rules(table).is_scarce(column)
            if free and (key := _key(column, derive(identity, name))):
                node.given[name] = key
            elif column.default:  # It would differ in a replay.
                node.forced |= {name}


def _key(column: Column, number: int) -> str | None:
    if limit := values.largest(column.type):  # Far above the sequence, and exact in JavaScript.
        half = min(limit, 2**53) // 2
        return str(half + number % half)
    if column.type.name == "uuid":
        return values.uuid(number, "")
    if column.type.category == "S":
        return values.stem(number, letters=12)[: values.longest(column.type, column.modifier)]
    return None


_running: list[Seeding] = []


def current() -> Seeding | None:
    return _running[-1] if _running else None


@contextmanager
def running(name: str) -> Iterator[Seeding]:
    outermost = not _running
    _running.append(
        it := Seeding(name, counters.current.copy() if outermost else _running[0].outside)
    )
    try:
        with counters.restarted():
            yield it
    finally:
        _running.pop()
        if outermost:
            counters.current.update(it.outside)


@contextmanager
def within(*place: object) -> Iterator[None]:
    """Name the rows that are made meanwhile after this. Outside a seed, it does nothing."""
    it = current() or Seeding("", {})
    before, it.place = it.place, place
    try:
        yield
    finally:
        it.place = before
