"""The tests of a model or a table: a row, and what each constraint refuses."""

import inspect
import sys
from collections.abc import Iterator
from itertools import product
from typing import Any

from hermetic import callsite
from hermetic.api import app
from hermetic.database.catalog import Check, Table
from hermetic.errors import HermeticError
from hermetic.factories import candidates, models
from hermetic.scaffolds import bench as benches
from hermetic.scaffolds import drafts, source
from hermetic.scaffolds.bench import Bench
from hermetic.scaffolds.drafts import Draft
from hermetic.scaffolds.expecting import Expecting
from hermetic.scaffolds.source import Code, Module

_WRONG: dict[str, list[Any]] = {
    "N": [-1, 0, 32_000],
    "S": ["", "not allowed", "NOT ALLOWED"],
    "B": [False, True],
    "D": ["1900-01-01", "2999-01-01"],
}
_MOST_GUESSES = 60


def scaffold(bench: Bench, name: str) -> list[Draft]:
    if bench.sandbox.config.app:
        app.of(bench.sandbox)
    tables = bench.catalog.tables
    classes = {table: kind for kind, table in _classes() if table in tables}
    known = {kind.__name__: table for table, kind in classes.items()}
    if name != "*" or not known:
        known |= {name: name for name, table in tables.items() if not table.partition}
    found = []
    for table in dict.fromkeys(known[each] for each in drafts.choose("model", name, known)):
        kind = classes.get(table)
        label = kind.__name__ if kind else table
        found.append(draft := Draft(label, f"model_{source.slug(label)}"))
        with benches.noting(draft):
            _Writer(bench, tables[table], kind, draft).write()
    return found


def _classes() -> Iterator[tuple[type, str]]:
    """The project's own, from the modules that the app has loaded."""
    orms = models.orms()
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if inspect.ismodule(module) else None
        for kind in list(vars(module).values()) if file and not callsite.is_library(file) else ():
            if issubclass(type(kind), type) and kind.__module__ == name:
                for orm in orms:
                    try:
                        model = orm.model(kind)
                    except HermeticError:  # It is abstract.
                        continue
                    if model:
                        yield kind, model.table


class _Writer:
    def __init__(self, bench: Bench, table: Table, kind: type | None, draft: Draft) -> None:
        self._bench, self._table, self._kind, self._draft = bench, table, kind, draft
        imports = {kind.__name__: f"from {kind.__module__} import {kind.__name__}"} if kind else {}
        self._module = Module(
            f"The rows and constraints of {draft.name}.",
            imports,
            db_is_taken=drafts.hides_db(bench.sandbox.config),
        )
        self._row = source.variable(kind.__name__ if kind else table.name, ())
        self._sql = bench.table(table.name)
        self._db = "db.admin" if bench.hides_rows(table) else "db"
        given = bench.exercise.factories.get(table.name)
        declared = given.attributes_for() if given else {}
        self._declared = {name: to for name, to in declared.items() if to is not None}
        self._made = source.call("factory.create", table.name, **self._declared)

    def write(self) -> None:
        module, table = self._module, self._table
        with self._bench.trial() as names:
            benches.run([self._made], names)  # Raises with the columns to give.
        module.fixture(self._row, [f"return {self._made}"])
        self._stored()
        self._required()
        for key in table.keys:
            if key.columns != table.primary or not table.columns[key.columns[0]].volatile:
                copied = {
                    name: source.column(self._row, name) for name in (*key.columns, *key.condition)
                }
                self._refusal(
                    f"{'_and_'.join(key.columns)}_is_unique", key.name, [copied], twin=True
                )
        for check in table.checks:
            self._refusal(f"it_holds_to_{check.name}", check.name, self._guesses(check))
        for parent in table.parents:
            kind = table.columns[parent.columns[-1]].type
            missing = {"N": 32_000, "S": "missing"}.get(kind.category, f"{0:032}")
            self._refusal(
                f"its_{parent.relation}_must_exist", parent.name, [{parent.columns[-1]: missing}]
            )
        self._draft.text, self._draft.tests = str(module), module.tests

    def _where(self, row: str) -> tuple[str, list[Code]]:
        columns = self._table.primary
        where = " and ".join(f"{self._bench.identifier(name)} = %s" for name in columns)
        return where and f" where {where}", [source.column(row, name) for name in columns]

    def _run(self, lines: list[str]) -> dict[str, Any] | None:
        with self._bench.trial() as names:
            names |= {self._kind.__name__: self._kind} if self._kind else {}
            try:
                benches.run([f"{self._row} = {self._made}", *lines], names)
            except Exception:
                return None
        return names

    def _stored(self) -> None:
        table, (where, keys) = self._table, self._where(self._row)
        found = source.call(f"{self._db}.sql", f"select * from {self._sql}{where}", *keys)
        lines = [f"assert {found} == [{self._row}]"]
        names = self._run([])
        assert names
        for name, column in table.columns.items():
            content = names[self._row][name]
            is_constant = column.default and not column.generated and "(" not in column.default
            if is_constant and isinstance(content, bool | int | str) and name not in self._declared:
                lines += Expecting({}, {}).equal(source.column(self._row, name), content, content)
        self._module.test("a_row_is_stored", lines)
        if self._kind and self._is_own("__str__"):
            made = f"instance = {source.call('factory.create', Code(self._kind.__name__))}"
            texts = [name for name, column in table.columns.items() if column.type.category == "S"]
            tried = (
                [made, "", f"assert instance.{c} in str(instance)"]
                for c in texts
                if source.is_name(c)
            )
            if lines := next(filter(self._run, tried), []):
                self._module.test("it_names_itself", lines)

    def _is_own(self, method: str) -> bool:
        code = getattr(getattr(self._kind, method), "__code__", None)
        return code is not None and not callsite.is_library(code.co_filename)

    def _update(self, row: str, changes: dict[str, Any]) -> Code:
        where, keys = self._where(row)
        sets = ", ".join(f"{self._bench.identifier(name)} = %s" for name in changes)
        query = f"update {self._sql} set {sets}{where}"
        return source.call(f"{self._db}.sql", query, *changes.values(), *keys)

    def _required(self) -> None:
        table, (where, keys) = self._table, self._where(self._row)
        columns = [
            self._bench.identifier(name)
            for name, column in table.columns.items()
            if column.required and not column.generated and name not in table.primary
        ]
        query = source.joined([f"update {self._sql} set ", Code("column"), f" = null{where}"])
        lines = ['with hermetic.assert_error(cause="null"):']
        lines.append(f"    {source.call(f'{self._db}.sql', query, *keys)}")
        if columns := [name for name in columns if self._run([f"column = {name!r}", *lines])]:
            mark = source.call("parametrize", "column", columns)
            self._module.test("a_required_column_refuses_null", lines, mark, "column")

    def _guesses(self, check: Check) -> list[dict[str, Any]]:
        constants = candidates.Constants.within([check.sql]).strings
        options = []
        for column in (self._table.columns[name] for name in check.columns):
            listed = [*column.type.labels, *(constants if column.type.category == "S" else ())]
            wrong = [
                *_WRONG.get(column.type.category, []),
                *listed,
                *[None] * (not column.required),
            ]
            options.append([(column.name, each) for each in wrong])
        alone = [dict([pair]) for option in options for pair in option]
        pairs = (dict(pair) for pair in product(*options[:2])) if len(options) > 1 else ()
        return [*alone, *pairs][:_MOST_GUESSES]

    def _refusal(
        self, name: str, constraint: str, guesses: list[dict[str, Any]], *, twin: bool = False
    ) -> None:
        for changes in guesses:
            lines = [f"second = {self._made}"] * twin
            lines.append(f"with {source.call('hermetic.assert_error', cause=constraint)}:")
            lines.append(f"    {self._update('second' if twin else self._row, changes)}")
            if self._run(lines):
                self._module.test(source.slug(name), lines)
                return
        self._draft.notes.append(f"no test of {constraint}: no value was found that it refuses")
