"""SQLAlchemy's models, as the exercise pass seeds them."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy.orm import mapperlib

from hermetic.database.catalog import Table
from hermetic.factories.rules import Hint
from hermetic.integrations.sqlalchemy import models


def hints(table: Table) -> dict[str, Hint]:
    for registry in mapperlib._all_registries():
        for mapper in registry.mappers:
            if getattr(mapper.local_table, "fullname", None) == table.name:
                return models._of(mapper).hints(table)
    return {}


def hashed(password: str) -> None:
    """It has no passwords of its own."""


def files(table: Table) -> dict[str, Callable[[str], Path | None]]:
    return {}
