"""A script: Alembic's part of the `drift` step. Every move goes through the project's env.py."""

import os
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from alembic.autogenerate import compare_metadata
from alembic.config import CommandLine, Config
from alembic.runtime.environment import EnvironmentContext
from alembic.runtime.migration import MigrationContext, MigrationStep
from alembic.script import Script, ScriptDirectory

from hermetic import callsite
from hermetic.errors import HermeticError
from hermetic.verify.drift.report import Report, Trip
from hermetic.verify.drift.walk import Migration, Order, serve, walk


class _Reader(CommandLine):
    """Finds the configuration as the `alembic` command does."""

    def run_cmd(self, config: Config, options: object) -> None:
        self.config = config


class _History:
    def __init__(self, options: list[str]) -> None:
        (reader := _Reader()).main([*options, "upgrade", "heads"])
        self._config = reader.config
        self.scripts = ScriptDirectory.from_config(reader.config)

    def run(self, work: Callable[[MigrationContext], list[Any]]) -> None:
        """`work` returns the steps to take."""
        engines = []

        def steps(_: object, context: MigrationContext) -> list[Any]:
            assert context.connection is not None
            engines.append(context.connection.engine)
            return work(context)

        try:
            with EnvironmentContext(self._config, self.scripts, fn=steps, destination_rev="heads"):
                self.scripts.run_env()
        finally:
            for engine in engines:  # The app's own pool would outlive its database, or its loop.
                engine.dispose(close=not engine.dialect.is_async)
        if {engine.dialect.name for engine in engines} != {"postgresql"}:
            cause = "env.py ran no migrations on Postgres"
            fix = 'hand it the address under [tool.hermetic.env], as THEIR_VARIABLE = "{db.url}"'
            raise HermeticError("X_MIGRATION_FAILED", cause, fix)

    def migration(self, script: Script) -> Migration:
        def move(make: Callable[..., object]) -> None:
            self.run(lambda _: [make(self.scripts.revision_map, script)])

        fix = "make its downgrade() undo all that its upgrade() does"
        trip = Trip(script.revision, os.path.relpath(script.path), fix)
        return Migration(
            script.revision,
            partial(move, MigrationStep.upgrade_from_script),
            partial(move, MigrationStep.downgrade_from_script),
            None if callsite.is_library(os.path.realpath(script.path)) else trip,
        )


def check(order: Order) -> Report:
    options = ["--config", *order.source] if order.source else []
    history, report = _History(options), Report()
    scripts, alembic = history.scripts, shlex.join(["alembic", *options])
    branches: dict[frozenset[str], list[str]] = {}  # Labelled branches are meant to stay apart.
    for head in sorted(scripts.get_heads()):
        branches.setdefault(frozenset(scripts.get_revision(head).branch_labels), []).append(head)
    for heads in branches.values():
        if len(heads) > 1:
            report.heads("the history", heads, f"{alembic} merge -m merge {shlex.join(heads)}")
    history.run(lambda _: [])  # Creates the version table, which no downgrade removes.
    oldest_first = reversed(list(scripts.walk_revisions()))
    report.trips = walk(order, [history.migration(each) for each in oldest_first], lambda _: None)

    def compare(context: MigrationContext) -> list[Any]:
        if metadata := context.opts.get("target_metadata"):
            report.compared = True
            if differences := list(_described(compare_metadata(context, metadata))):
                fix = f'{alembic} upgrade heads && {alembic} revision --autogenerate -m "follow the models"'
                report.drift(differences, fix, os.path.relpath(scripts.env_py_location))
        return []

    history.run(compare)
    return report


def _described(differences: list[Any]) -> Iterator[str]:
    for difference in differences:
        if isinstance(difference, list):  # The changes to one column.
            for kind, schema, table, column, _, old, new in difference:
                name = ".".join(filter(None, (schema, table, column)))
                yield f"{kind.replace('_', ' ')} of {name}: {_shown(old)} to {_shown(new)}"
        elif isinstance(difference, tuple):
            kind, *parts = difference
            yield f"{kind.replace('_', ' ')} {'.'.join(_name(part) for part in parts if part is not None)}"
        else:  # A plugin's own operation.
            yield type(difference).__name__


def _name(part: Any) -> str:
    if hasattr(part, "table") and hasattr(part, "columns"):  # An index or a constraint.
        return f"{part.name or ''} on {part.table.name} ({', '.join(part.columns.keys())})"
    return str(getattr(part, "name", part))


def _shown(value: Any) -> str:
    return str(getattr(value, "arg", value))


if __name__ == "__main__":
    serve(check)
