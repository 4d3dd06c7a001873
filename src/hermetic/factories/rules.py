"""Choose the values of one row: which columns get one, and which is tried first."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import chain

from hermetic.database.catalog import Column, Table
from hermetic.errors import HermeticError
from hermetic.factories import candidates, values
from hermetic.factories.candidates import Constants
from hermetic.factories.judging import DEFAULT, PARENT, Judge, Values
from hermetic.factories.search import Search


@dataclass(frozen=True)
class Hint:
    """What a model declares of a column beyond the schema."""

    default: Callable[[], object] | None = None
    choices: Sequence[str] = ()
    accepts: Callable[[str], bool] | None = None
    constants: Sequence[str] = ()
    form: str | None = None
    """What to try first, with {} for the row's own word."""


@dataclass
class _Layout:
    """The work for rows that are given the same columns."""

    free: list[tuple[str, values.Maker, bool]] = field(default_factory=list)
    groups: list[list[Column]] = field(default_factory=list)
    distinct: set[str] = field(default_factory=set)


def quoted(name: str) -> str:
    return f'"{name}"' if name.isprintable() and not {*'"\\'} & {*name} else repr(name)


def unsatisfied(table: Table, problem: str, columns: Collection[str]) -> HermeticError:
    named = (f"{name}=..." if name.isidentifier() else f"**{{{name!r}: ...}}" for name in columns)
    return HermeticError(
        "X_SEED_GRAPH_UNSATISFIED",
        f'no row can be made for "{table.name}": {problem}',
        f"give the values: factory.create({quoted(table.name)}, {', '.join(named) or '...'}), "
        "or declare a hermetic.Factory that has them",
        meta={"table": table.name, "columns": list(columns)},
    )


class Rules:
    def __init__(
        self, table: Table, hints: Mapping[str, Hint], holds: Callable[[str], bool], epoch: datetime
    ) -> None:
        self.table, self.hints, self._epoch = table, hints, epoch
        self._columns = [column for column in table.columns.values() if not column.generated]
        self._makers = {
            c.name: values.maker(c.type, c.modifier, c.cast, epoch) for c in self._columns
        }
        self._checks = {
            c.name: [k for k in table.checks if c.name in k.columns] for c in self._columns
        }
        self._layout = lru_cache(256)(self._lay_out)
        self._constants = lru_cache(256)(self._find_constants)
        self._judge = Judge(table, self._makers, holds)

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
            options = {
                c.name: self._options(
                    c,
                    n,
                    stems[c.name],
                    self._nearby(c.name, given),
                    distinct=c.name in layout.distinct,
                )
                for c in group
            }
            search = Search(self._judge, self._checks, options, given)
            if (found := search.run()) is None:
                raise self._failure(search.hopeless or list(options))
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
            declared
            or not self._makers[column.name]
            or (hint and (hint.choices or hint.accepts or hint.form))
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
            # A flag or a state stays as it is where another column can tell the rows apart.
            ample = [name for name in open_ if not self.is_scarce(table.columns[name])]
            flags = table.referring & {*key.columns} and all(
                table.columns[name].type.name == "bool" for name in open_
            )
            if not flags:
                layout.distinct.update(
                    ample or open_ or (() if settled else (c.name for c in members))
                )
        groups: dict[str, list[Column]] = {}
        for column in self._columns:
            name, make = column.name, self._makers[column.name]
            if name in given:
                continue
            if self._is_judged(column):
                groups[name] = [column]
            elif make and name not in table.referring:
                wanted = column.required or (
                    full and column.type.category == "S" and name not in table.filtering
                )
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

    def _options(
        self, column: Column, n: int, stem: str, nearby: tuple[str, ...], *, distinct: bool
    ) -> Iterator[str | None]:
        """The values that pass the column's own checks, the likeliest to be wanted first."""
        name, null = column.name, [] if column.required else [None]
        if name in self.table.referring:
            yield from (value for value in (*null, PARENT) if self._fits(column, value))
            return
        first = [] if distinct else [DEFAULT] if column.default else null
        if form := self.hints.get(name, Hint()).form:
            first = [form.format(f"{stem}{n}"), *first]
        n = n if distinct or column.type.category == "S" else 1
        found = chain(first, self._guesses(column, n, stem, nearby, distinct=distinct), null)
        seen: set[str | None] = set()
        for value in found:
            if value not in seen and self._fits(column, value):
                yield value
            seen.add(value)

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

    def _fits(self, column: Column, value: str | None) -> bool:
        accepts = self.hints.get(column.name, Hint()).accepts
        if accepts and value is not None and value not in (DEFAULT, PARENT) and not accepts(value):
            return False
        return self._judge.fits(column, value)

    def _nearby(self, name: str, given: Values) -> tuple[str, ...]:
        """The given values that a check compares this column with."""
        others = (given.get(other) for check in self._checks[name] for other in check.columns)
        return tuple(other for other in others if other and other != PARENT)

    def _failure(self, names: list[str]) -> HermeticError:
        checks = dict.fromkeys(check for name in names for check in self._checks[name])
        rules = [f"{check.name}: {check.sql[:300]}" for check in checks]
        for column in map(self.table.columns.__getitem__, names):
            if column.type.checks or not checks:
                rules.append(" ".join([f"the type {column.cast}", *column.type.checks]))
        if self.hints.keys() & names:
            rules.append("its model's choices and validators")
        problem = "\n".join([f"found no value for {', '.join(names)} that passes", *rules])
        return unsatisfied(self.table, problem, names)
