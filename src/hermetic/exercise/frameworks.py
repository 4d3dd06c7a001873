"""What the pass needs of the app's frameworks, which integrations/ lends it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from hermetic.database.catalog import Table
from hermetic.factories.rules import Hint


class Framework(Protocol):
    def hints(self, table: Table) -> Mapping[str, Hint]:
        """What its model of the table declares, if it has one."""

    def hashed(self, password: str) -> str | None:
        """As it stores passwords, if it does."""

    def pointers(self) -> Mapping[str, str]:
        """Its models' single keys, from and to "table.column". The schema need not have them."""

    def files(self, table: Table) -> Mapping[str, Callable[[str], Path | None]]:
        """The columns that name a stored file, each with what finds its place on disk."""


loaded: Callable[[], list[Framework]] = list
