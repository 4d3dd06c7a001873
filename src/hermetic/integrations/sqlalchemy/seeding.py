"""SQLAlchemy's models, as the exercise pass seeds them."""

from collections.abc import Callable
from pathlib import Path

from hermetic.database.catalog import Table
from hermetic.factories.rules import Hint
from hermetic.integrations.sqlalchemy import mappers, models


def hints(table: Table) -> dict[str, Hint]:
    found = mappers.of_table(table.name)
    return models._of(found[0]).hints(table) if found else {}


def hashed(password: str) -> None:
    """It has no passwords of its own."""


def pointers() -> dict[str, str]:
    tables = (each.local_table for each in mappers.every())
    return {
        f"{table.fullname}.{key.elements[0].parent.name}": key.elements[0].target_fullname
        for table in tables
        for key in getattr(table, "foreign_key_constraints", ())
        if len(key.elements) == 1
    }


def files(table: Table) -> dict[str, Callable[[str], Path | None]]:
    return {}
