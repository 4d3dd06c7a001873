"""Choose the values of one row, with Postgres as the judge of its checks."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice

from hermetic.database.catalog import Check, Column, Table
from hermetic.errors import HermeticError
from hermetic.factories import candidates, values
from hermetic.factories.candidates import Constants
from hermetic.factories.store import literal
from hermetic.postgres.connection import identifier

MOST_TRIES = 20_000

# No text that Postgres accepts holds a NUL.
DEFAULT, PARENT = "\0default", "\0parent"

Values = dict[str, str | None]


@dataclass(frozen=True)
class Hint:
    """What a model declares of a column beyond the schema."""

    default: Callable[[], object] | None = None
    choices: Sequence[str] = ()
    accepts: Callable[[str], bool] | None = None
    constants: Sequence[str] = ()


@dataclass
class _Layout:
    """The work for rows that are given the same columns."""

    free: list[tuple[str, values.Maker, bool]] = field(default_factory=list)
    groups: list[list[Column]] = field(default_factory=list)
    distinct: set[str] = field(default_factory=set)


def unsatisfied(table: Table, problem: str, columns: Collection[str]) -> HermeticError:
    named = (f"{name}=..." if name.isidentifier() else f"**{{{name!r}: ...}}" for name in columns)
    return HermeticError(
        "X_SEED_GRAPH_UNSATISFIED",
        f'no row can be made for "{table.name}": {problem}',
        f'give the values: factory.create("{table.name}", {", ".join(named) or "..."}), '
        "or declare a hermetic.Factory that has them",
        meta={"table": table.name, "columns": list(columns)},
    )


class Rules:
    def __init__(
        self, table: Table, hints: Mapping[str, Hint], holds: Callable[[str], bool], epoch: datetime
    ) -> None:
        self.table, self.hints, self._holds, self._epoch = table, hints, holds, epoch
        self._columns = [column for column in table.columns.values() if not column.generated]
        self._makers = {
            c.name: values.maker(c.type, c.modifier, c.cast, epoch) for c in self._columns
        }
        self._checks = {
            c.name: [k for k in table.checks if c.name in k.columns] for c in self._columns
        }
        self._layout = lru_cache(256)(self._lay_out)
        self._constants = lru_cache(256)(self._find_constants)
        self._fits = lru_cache(4096)(self._judge_alone)
        self._passes = lru_cache(4096)(self._judge)

    def draw(
        self, n: int, stems: Mapping[str, str], given: Values, forced: frozenset[str], *, full: bool
    ) -> Values:
        """Values for the other columns, but for those that are left to their default or to null.

        PARENT stands for a foreign key. `forced` columns vary from row to row though they have a
        default, and `full` fills text that could be null.
        """
        layout = self._layout(frozenset(given), forced, full)
        drawn: Values = {
            name: make(n if varies else 1, stems[name]) for name, make, varies in layout.free
        }
        for group in layout.groups:
            found = _Search(self, group, given, layout.distinct, n, stems).run()
            drawn |= {name: value for name, value in found.items() if value != DEFAULT}
        return drawn

    def is_scarce(self, column: Column) -> bool:
        """Whether the values that are drawn for it may repeat."""
        limit = values.longest(column.type, column.modifier)
        return bool(values.pool(column.type)) or self._is_judged(column) or (limit or 9) < 3

    def _is_judged(self, column: Column) -> bool:
        hint, kind = self.hints.get(column.name), column.type
        declared = self._checks[column.name] or kind.checks or (kind.inner and kind.inner.checks)
        return bool(
            declared or not self._makers[column.name] or (hint and (hint.choices or hint.accepts))
        )

    def _lay_out(self, given: frozenset[str], forced: frozenset[str], full: bool) -> _Layout:
        table, layout = self.table, _Layout(distinct=set(forced))
        for key in table.keys:
            members = [table.columns[name] for name in key.columns if name not in given]
            open_ = [
                c.name
                for c in members
                if c.required and not c.default and c.name not in table.referring
            ]
            settled = (
                table.referring & {*key.columns}
                or key.condition
                or any(
                    c.volatile or (key.frees_nulls and not c.required and not c.default)
                    for c in members
                )
            )
            layout.distinct.update(open_ or (() if settled else (c.name for c in members)))
        groups: dict[str, list[Column]] = {}
        for column in self._columns:
            name, make = column.name, self._makers[column.name]
            if name in given:
                continue
            if self._is_judged(column):
                groups[name] = [column]
            elif make and name not in table.referring:
                wanted = column.required or (full and column.type.category == "S")
                if name in layout.distinct or (wanted and not column.default):
                    layout.free.append(
                        (name, make, name in layout.distinct or not values.pool(column.type))
                    )
        for check in table.checks:
            tied = {id(groups[name]): groups[name] for name in check.columns if name in groups}
            joined = list(chain(*tied.values()))
            groups |= dict.fromkeys((column.name for column in joined), joined)
        layout.groups = list({id(group): group for group in groups.values()}.values())
        return layout

    def options(
        self, column: Column, n: int, stem: str, nearby: tuple[str, ...], *, distinct: bool
    ) -> Iterator[str | None]:
        """The values that pass the column's own checks, the likeliest to be wanted first."""
        name, null = column.name, [] if column.required else [None]
        if name in self.table.referring:
            return (value for value in (*null, PARENT) if self._fits(column, value))
        first = [] if distinct else [DEFAULT] if column.default else null
        n = n if distinct or column.type.category == "S" else 1
        found = chain(first, self._guesses(column, n, stem, nearby, distinct=distinct), null)
        seen: set[str | None] = set()
        new = (value for value in found if not (value in seen or seen.add(value)))  # type: ignore[func-returns-value]
        return (value for value in new if self._fits(column, value))

    def _guesses(
        self, column: Column, n: int, stem: str, nearby: tuple[str, ...], *, distinct: bool
    ) -> Iterator[str]:
        constants, hint = self._constants(column, nearby), self.hints.get(column.name, Hint())
        fixed = hint.choices or candidates.fixed(column.type, constants)
        listed = hint.choices or any(
            "= ANY (" in sql or " = '" in sql for sql in self._expressions(column)
        )
        if listed and not distinct:
            yield from fixed
        if not hint.choices:
            yield from candidates.varying(column, constants, n, stem, self._epoch)
        if fitting := [value for value in fixed if self._fits(column, value)]:
            start = values.turn(n, stem, len(fitting)) if distinct else 0
            yield from fitting[start:] + fitting[:start]

    def _expressions(self, column: Column) -> list[str]:
        kind = column.type
        inner = kind.inner.checks if kind.inner else ()
        return [*(check.sql for check in self._checks[column.name]), *kind.checks, *inner]

    def _find_constants(self, column: Column, nearby: tuple[str, ...]) -> Constants:
        hinted = self.hints.get(column.name, Hint()).constants
        return Constants.within(self._expressions(column), (*hinted, *nearby))

    def _judge_alone(self, column: Column, value: str | None) -> bool:
        if value is not None and value not in (DEFAULT, PARENT):
            accepts = self.hints.get(column.name, Hint()).accepts
            limit = values.longest(column.type, column.modifier)  # A cast would cut it short.
            if "\0" in value or (limit and len(value) > limit) or (accepts and not accepts(value)):
                return False
        own = [f"({k.sql}) is not false" for k in self._checks[column.name] if len(k.columns) == 1]
        return self._ask(" and ".join(own) or "true", {column.name: value})

    def _judge(self, check: Check, row: tuple[str | None, ...]) -> bool:
        return self._ask(f"({check.sql}) is not false", dict(zip(check.columns, row, strict=True)))

    def _ask(self, condition: str, row: Values) -> bool:
        """Selecting the candidate makes Postgres cast it, which its type may refuse."""
        columns = (
            f"({self._sql(name, to)})::{self.table.columns[name].cast} as {identifier(name)}"
            for name, to in row.items()
        )
        return self._holds(
            f"select {condition}, candidate::text from (select {', '.join(columns)}) candidate"
        )

    def _sql(self, name: str, value: str | None) -> str:
        column = self.table.columns[name]
        if value == DEFAULT and column.default and "nextval(" not in column.default:
            return column.default
        if value in (DEFAULT, PARENT):  # Keys of two parents differ, and the later is the greater.
            make, place = self._makers[name], list(self.table.columns).index(name) + 1
            value = make(place, "parent") if make else "1"
        return literal(value)


class _Search:
    """Backtrack over columns that checks tie together, with ever more of each one's options."""

    def __init__(
        self,
        rules: Rules,
        group: list[Column],
        given: Values,
        distinct: set[str],
        n: int,
        stems: Mapping[str, str],
    ) -> None:
        self._rules, self._group, self._row = rules, group, dict(given)
        self._tries = 0
        self._due: list[list[Check]] = []
        self._sources: list[Iterator[str | None]] = []
        self._found: list[list[str | None]] = [[] for _ in group]
        later = {column.name for column in group}
        for column in group:
            later.remove(name := column.name)
            tied = [check for check in rules._checks[name] if len(check.columns) > 1]
            self._due.append([check for check in tied if later.isdisjoint(check.columns)])
            others = (given.get(other) for check in tied for other in check.columns)
            nearby = tuple(other for other in others if other and other != PARENT)
            self._sources.append(
                rules.options(column, n, stems[name], nearby, distinct=name in distinct)
            )

    def run(self) -> Values:
        for width in (1, 2, 4, 12, 400):
            for column, source, found in zip(self._group, self._sources, self._found, strict=True):
                found += islice(source, width - len(found))
                if not found:
                    raise self._failure([column.name], self._rules._checks[column.name], column)
            if self._place(0):
                return {column.name: self._row[column.name] for column in self._group}
        names = [column.name for column in self._group]
        raise self._failure(names, list(chain(*self._due)))

    def _place(self, at: int) -> bool:
        if at == len(self._group):
            return True
        row, passes = self._row, self._rules._passes
        for value in self._found[at]:
            row[self._group[at].name] = value
            self._tries += 1
            if self._tries > MOST_TRIES:
                return False
            due = self._due[at]
            if all(passes(k, tuple(map(row.get, k.columns))) for k in due) and self._place(at + 1):
                return True
        return False

    def _failure(
        self, names: list[str], checks: list[Check], column: Column | None = None
    ) -> HermeticError:
        rules = [f"{check.name}: {check.sql[:300]}" for check in checks]
        if column and (column.type.checks or not rules):
            rules.append(" ".join([f"the type {column.cast}", *column.type.checks]))
        if column and column.name in self._rules.hints:
            rules.append("its model's choices and validators")
        problem = "\n".join([f"found no value for {', '.join(names)} that passes", *rules])
        return unsatisfied(self._rules.table, problem, names)
