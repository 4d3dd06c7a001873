"""Rows as tests read them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hermetic.database import sensitive

_own = object.__getattribute__  # Skips the search among columns.


class Row:
    """A result row. Read it by attribute, name or position; unpack it; compare it to a tuple."""

    __slots__ = ("_positions", "_values")

    def __init__(self, positions: Mapping[str, int], values: Sequence[Any]) -> None:
        self._positions, self._values = positions, tuple(values)
        sensitive.unread = True

    def __getattribute__(self, name: str) -> Any:
        """Columns come first, so that one called `keys` is not hidden by the method."""
        if name not in Row.__slots__ and not name.startswith("__"):
            position = _own(self, "_positions").get(name)
            if position is not None:
                return _own(self, "_values")[position]
        return _own(self, name)

    def __getattr__(self, name: str) -> Any:
        if name in Row.__slots__:
            raise AttributeError(name)
        raise AttributeError(f"the row has no column {name!r}, only {', '.join(self._positions)}")

    def __getitem__(self, key: str | int) -> Any:
        return _own(self, "_values")[_own(self, "_positions")[key] if isinstance(key, str) else key]

    def keys(self) -> list[str]:
        return list(self._positions)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Mapping):
            return {name: self[name] for name in self._positions} == other
        return self._values == tuple(other) if isinstance(other, Row | tuple) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._values)

    def __repr__(self) -> str:
        columns = (f"{name}={sensitive.masked(name, self[name])!r}" for name in self._positions)
        return f"Row({', '.join(columns)})"


class Record(dict[str, Any]):
    """A whole row as a dict, whose columns can be read as attributes too."""

    def __init__(self, *columns: Any, **named: Any) -> None:
        super().__init__(*columns, **named)
        sensitive.unread |= bool(self)

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(
                f"the row has no column {name!r}, only {', '.join(self)}"
            ) from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __repr__(self) -> str:
        return repr(sensitive.masked("", self))


def explain(operator: str, left: object, right: object) -> list[str] | None:
    """A failed `==` with a row, for pytest, whose own account would show each column's value."""
    if operator != "==" or not any(isinstance(side, Row | Record) for side in (left, right)):
        return None
    if not (isinstance(left, Row | Mapping) and isinstance(right, Row | Mapping)):
        return None
    ours, theirs = (
        {name: side[name] for name in (side._positions if isinstance(side, Row) else side)}
        for side in (left, right)
    )

    def shown(side: dict[str, Any], name: str) -> str:
        return repr(sensitive.masked(str(name), side[name])) if name in side else "no such column"

    return ["the rows differ"] + [
        f"{name}: {shown(ours, name)} != {shown(theirs, name)}"
        for name in ours | theirs
        if name not in ours or name not in theirs or ours[name] != theirs[name]
    ]
