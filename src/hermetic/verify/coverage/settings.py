"""The `coverage` key of [tool.hermetic.verify], and the files that it measures."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from fractions import Fraction

from hermetic.config import Config
from hermetic.tables import Table

MEASURES = ("lines", "functions")

_SCAFFOLD_FOLDERS = {"tests", "migrations"}
_SCAFFOLD_FILES = ("test_*.py", "*_test.py", "tests.py", "conftest.py")
# By default only. One that `source` leads to is measured.
_BESIDE_THE_CODE = (
    *("test", "testing", "docs", "examples", "benchmarks", "scripts", "guards", ".*"),
    *("setup.py", "noxfile.py", "manage.py", "*/manage.py", "*/wsgi.py", "*/asgi.py"),
    *("alembic", "*/alembic/env.py", "*/alembic/versions"),
)


@dataclass(frozen=True)
class Settings:
    table: Table
    floors: dict[str, Fraction]
    reason: str | None
    source: tuple[str, ...]
    exclude: dict[str, str]

    def measured(self, files: Sequence[str]) -> list[str]:
        python = [name for name in files if name.endswith(".py") and not _is_scaffolding(name)]
        for entry in self.source:
            if not any(_covers(entry, name) for name in python):
                problem = f'holds "{entry}", which has no Python file of the project to measure'
                raise self.table.invalid("source", problem, "name a folder, a file or a glob")
        if self.source:
            python = [name for name in python if any(_covers(e, name) for e in self.source)]
        left_out = (*self.exclude, *(() if self.source else _BESIDE_THE_CODE))
        return [name for name in python if not any(_covers(entry, name) for entry in left_out)]


def read(config: Config) -> Settings:
    table = config.top.table("verify").table("coverage")
    table.only(*MEASURES, "reason", "source", "exclude")
    given = {measure: table.number(measure, 0, 100) for measure in MEASURES}
    # From the digits as written: the nearest float to 95.2 is above it.
    floors = {measure: Fraction(str(n)) for measure, n in given.items() if n is not None}
    return Settings(
        table, floors, table.text("reason"), table.strings("source"), table.reasons("exclude")
    )


def _is_scaffolding(name: str) -> bool:
    *folders, last = name.split("/")
    return not _SCAFFOLD_FOLDERS.isdisjoint(folders) or any(
        fnmatchcase(last, pattern) for pattern in _SCAFFOLD_FILES
    )


def _covers(entry: str, name: str) -> bool:
    entry = posixpath.normpath(entry)
    return entry in (".", name) or fnmatchcase(name, entry) or fnmatchcase(name, f"{entry}/*")
