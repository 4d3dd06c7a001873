"""Rows as tests read them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hermetic import redact


class Row:
    """A result row. Read it by attribute, name or position; unpack it; compare it to a tuple."""

    __slots__ = ("_positions", "_values")

    def __init__(self, positions: Mapping[str, int], values: Sequence[Any]) -> None:
        self._positions, self._values = positions, tuple(values)

    def __getattribute__(self, name: str) -> Any:
        """Columns come first, so that one called `keys` is not hidden by the method."""
        if name not in Row.__slots__ and not name.startswith("__") and name in self._positions:
            return self._values[self._positions[name]]
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        if name in Row.__slots__:
            raise AttributeError(name)
        raise AttributeError(f"the row has no column {name!r}, only {', '.join(self._positions)}")

    def __getitem__(self, key: str | int) -> Any:
        return self._values[self._positions[key] if isinstance(key, str) else key]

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
        columns = (f"{name}={redact.value(name, self[name])!r}" for name in self._positions)
        return f"Row({', '.join(columns)})"


class Record(dict[str, Any]):
    """A whole row as a dict, whose columns can be read as attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(
                f"the row has no column {name!r}, only {', '.join(self)}"
            ) from None

    def __repr__(self) -> str:
        return repr(redact.value("", self))
