"""Ask Postgres whether values pass a table's checks."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from hermetic.database.catalog import Check, Column, Table
from hermetic.factories import values
from hermetic.factories.store import literal
from hermetic.postgres.connection import identifier

# No text that Postgres accepts holds a NUL.
DEFAULT, PARENT = "\0default", "\0parent"

Values = dict[str, str | None]


class Judge:
    def __init__(
        self, table: Table, makers: Mapping[str, values.Maker | None], holds: Callable[[str], bool]
    ) -> None:
        self._table, self._makers, self._holds = table, makers, holds
        self.fits = lru_cache(4096)(self._fits)
        self.passes = lru_cache(4096)(self._passes)

    def _fits(self, column: Column, value: str | None) -> bool:
        """By its type, and by the checks that name no other column."""
        if value == PARENT:  # What it will be is the parent's affair.
            return True
        if value is not None and value != DEFAULT:
            limit = values.longest(column.type, column.modifier)  # A cast would cut it short.
            if "\0" in value or (limit and len(value) > limit):
                return False
        own = [f"({k.sql}) is not false" for k in self._table.checks if k.columns == (column.name,)]
        is_text = column.type.name in ("text", "varchar") and column.type.kind == "b"
        unchecked = is_text and not (own or column.type.checks)
        if unchecked and value and value != DEFAULT and value.isascii():
            return True
        return self._ask(" and ".join(own) or "true", {column.name: value})

    def _passes(self, check: Check, row: tuple[str | None, ...]) -> bool:
        return self._ask(f"({check.sql}) is not false", dict(zip(check.columns, row, strict=True)))

    def _ask(self, condition: str, row: Values) -> bool:
        """Selecting the candidate makes Postgres cast it, which its type may refuse."""
        columns = (f"{self._sql(name, to)} as {identifier(name)}" for name, to in row.items())
        return self._holds(
            f"select {condition}, (candidate.*)::text from (select {', '.join(columns)}) candidate"
        )

    def _sql(self, name: str, value: str | None) -> str:
        column = self._table.columns[name]
        if value == DEFAULT and column.default and not column.counted:
            return f"({column.default})::{column.cast}"
        if value in (DEFAULT, PARENT):  # Keys of two parents differ, and the later is the greater.
            make, place = self._makers[name], list(self._table.columns).index(name) + 1
            value = make(place, "parent") if make else "1"
            if column.type.checks:  # Its domain would refuse the stand-in.
                return f"{literal(value)}::{identifier(column.type.name)}"
        return f"{literal(value)}::{column.cast}"
