"""Run the lines of a test before they are written down, on the objects that its fixtures give."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from decimal import Decimal
from functools import cache, cached_property
from importlib import import_module
from typing import Any
from uuid import UUID

from hermetic import ledger
from hermetic.api import app, declaration
from hermetic.config import PRIMARY
from hermetic.database.catalog import Catalog, Table
from hermetic.doubles import mail
from hermetic.errors import HermeticError
from hermetic.exercise import caches, preparing
from hermetic.exercise.examining import coded
from hermetic.factories import source
from hermetic.factories.handle import Factories
from hermetic.factories.store import literal
from hermetic.jobs import queues
from hermetic.jobs.handle import Jobs
from hermetic.jobs.runner import Runner
from hermetic.network.handle import Network
from hermetic.sandbox import Sandbox
from hermetic.scaffolds.drafts import Draft

Names = dict[str, Any]
_LATER = timedelta(days=33, seconds=4000)


class Bench:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox, self.exercise = sandbox, declaration.load(sandbox.config)
        self.queues = queues.of(sandbox)
        self.runner = Runner(self.queues)
        self.identifier = cache(self._identifier)

    @cached_property
    def catalog(self) -> Catalog:
        return source.of(PRIMARY).catalog

    def _identifier(self, name: str) -> str:
        """Quoted only where Postgres needs that."""
        quoted = source.of(PRIMARY).own.run(f"select quote_ident({literal(name)})")[1][0][0]
        return str(quoted).replace("%", "%%")

    def table(self, name: str) -> str:
        schema = self.catalog.tables[name].schema
        parts = (
            [schema, name.removeprefix(f"{schema}.")] if name.startswith(f"{schema}.") else [name]
        )
        return ".".join(map(self.identifier, parts))

    def hides_rows(self, table: Table) -> bool:
        """Whether row security may keep them from the app's role."""
        query = f"select relrowsecurity from pg_class where oid = {literal(table.sql)}::regclass"
        return bool(source.of(PRIMARY).own.run(query)[1][0][0])

    @contextmanager
    def open(self) -> Iterator[None]:
        """With the queues caught, and the mocks of exercise.py."""
        with self.sandbox.scope("a scaffold", key="a scaffold"), ExitStack() as stack:
            self.queues.begin(for_the_app=True)
            stack.callback(self.queues.end)
            preparing.set_up(self.sandbox, self.exercise, stack)
            yield

    @cached_property
    def _caches(self) -> list[Any]:
        return list(caches.find())

    @contextmanager
    def trial(self, *, shifted: Iterable[str] = (), later: bool = False) -> Iterator[Names]:
        """All within is undone. Whatever a `shifted` table's rows have by chance is different."""
        tables, sandbox = list(shifted), self.sandbox
        try:
            with sandbox.scope("a trial", key=f"a trial {later} {tables}"):
                if later:
                    sandbox.controls.clock.advance(_LATER)
                if tables:
                    self._shift(tables)
                yield self._names()
        finally:
            ledger.take()
            self.runner.executions.clear()
            for clear in self._caches:
                clear()

    def _shift(self, tables: list[str]) -> None:
        counted = [(t, c) for t in self.catalog.tables.values() for c in t.primary]
        sequences = [f"pg_get_serial_sequence({literal(t.sql)}, {literal(c)})" for t, c in counted]
        moves = [f"(setval({s}, nextval({s}) + {11 * n}))" for n, s in enumerate(sequences, 1)]
        if moves:
            source.of(PRIMARY).own.run(f"values {', '.join(moves)}")
        for count, table in enumerate(tables, 1):
            try:
                Factories().build_list(table, count)
            except HermeticError:  # It needs values, which the test's own line gives.
                continue

    def _names(self) -> Names:
        sandbox = self.sandbox
        names: Names = {
            **{
                each.__name__: each
                for each in (import_module("hermetic"), timedelta, Decimal, UUID)
            },
            "exercise": self.exercise,
            "factory": Factories(),
            "db": sandbox.databases.get(PRIMARY),
            "clock": sandbox.controls.clock,
            "mail": mail.of(sandbox.gate),
            "network": Network(sandbox.gate, NotImplemented),
            "jobs": Jobs(self.queues, str),
        }
        if sandbox.config.app:
            from hermetic.api.client import Api

            names["api"] = Api(app.of(sandbox))
        return names


@contextmanager
def noting(draft: Draft) -> Iterator[None]:
    """What stops one draft stops no other."""
    try:
        yield
    except Exception as error:
        draft.findings.append(coded(error, f"the scaffold of {draft.name}"))


def run(lines: Iterable[str], names: Names) -> None:
    exec("\n".join(lines), names)
