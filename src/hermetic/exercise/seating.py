"""The roles, groups and flags that an actor can be given, from the least to the most."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import zip_longest
from typing import Any

from hermetic.database.catalog import Catalog, Column, ForeignKey, Table
from hermetic.database.rows import Row
from hermetic.errors import HermeticError, nearest
from hermetic.exercise import words
from hermetic.exercise.plausible import Plausible
from hermetic.exercise.seeding import Cast
from hermetic.factories import candidates, values, writing
from hermetic.factories.graph import Graph
from hermetic.factories.rules import Hint
from hermetic.factories.store import Store, literal
from hermetic.postgres.connection import Rejected, identifier

_ROLE = re.compile(r"(^|_)(roles?|access(_level)?|permission(_level)?|user_type|level)$")
_GRANTS = ("rol", "group", "permission")
_PLATFORM = re.compile(r"super|staff|platform|global|root|sysadmin|operator|site_admin")
_FLAG = re.compile(rf"admin|owner|manager|moderator|editor|^can_|^may_|{_PLATFORM.pattern}")
_RANKS = (
    *("guest|view|read|anon", "user|member|basic", "", "edit|writ|contrib|moderat"),
    *("manag|maintain", "admin", "owner", _PLATFORM.pattern),
)
_USUAL = ("member", "admin", "owner")
_MOST_ROLES = 6
_ALL = "every row of "


@dataclass(frozen=True)
class Seat:
    label: str = ""
    columns: Mapping[tuple[Table, str], str | None] = field(default_factory=dict)
    grants: Mapping[tuple[Table, ForeignKey, ForeignKey], str] = field(default_factory=dict)
    """For a table of links, its keys to the holder and to what is held, and a condition on that."""
    platform_wide: bool = False

    def then(self, more: "Seat") -> "Seat":
        return Seat(
            more.label,
            {**self.columns, **more.columns},
            {**self.grants, **more.grants},
            self.platform_wide or more.platform_wide,
        )


def rank(name: str) -> int:
    fitting = (at for at, known in enumerate(_RANKS) if known and re.search(known, name.lower()))
    return max(fitting, default=_RANKS.index(""))


def is_platform(role: str) -> bool:
    return bool(_PLATFORM.search(role.lower()))


class Seating:
    def __init__(
        self, store: Store, catalog: Catalog, graph: Graph, who: Cast, hinting: Plausible
    ) -> None:
        self._store, self._catalog, self._graph, self._who = store, catalog, graph, who
        self._holders = [table for table in (who.membership, who.actors) if table]
        dials = [dial for table in self._holders for dial in self._dials(table, hinting) if dial]
        least = Seat()
        for dial in dials:
            least = least.then(Seat("", dial[0].columns, dial[0].grants))
        self.seats = [least]
        """Those that cross tenants by right come last."""
        narrow = [[seat for seat in dial[1:] if not seat.platform_wide] for dial in dials]
        blanket = [dial for dial in narrow if dial and dial[0].label.startswith(_ALL)]
        rounds = [
            *zip_longest(*(dial for dial in narrow if dial not in blanket)),
            *zip_longest(*blanket),
        ]
        # Staff is less than a superuser, so these are not given together.
        wide = (seat for dial in dials for seat in dial[1:] if seat.platform_wide)
        rounds += [(seat,) for seat in sorted(wide, key=lambda seat: "super" in seat.label)]
        for together in rounds:
            steps = list(filter(None, together))
            label = steps[0].label
            self.seats.append(replace(reduce(Seat.then, steps, self.seats[-1]), label=label))

    def _dials(self, table: Table, hinting: Plausible) -> Iterator[list[Seat]]:
        """Each lists its settings in rising order."""
        who, hints = self._who, hinting.hints(table)
        # An actor's own powers are within a tenant only if its row is that tenant's alone.
        beyond = table is who.actors and (who.membership is not None or who.tenants is table)
        for name, column in table.columns.items():
            if column.generated or name in table.referring:
                continue
            if column.type.name == "bool" and _FLAG.search(words.snake(name)):
                wide = table is who.actors and (beyond or is_platform(name))
                yield [Seat(name, {(table, name): to}, {}, wide) for to in ("false", "true")]
            elif _ROLE.search(words.snake(name)):
                yield [
                    Seat(role, {(table, name): role}, {}, self._is_wide(role, table, beyond))
                    for role in _roles(table, column, hints.get(name, Hint()))
                ]
        for key in filter(_leads_to_grants, table.parents):
            yield [
                Seat(role, {(table, key.columns[0]): to}, {}, self._is_wide(role, table, beyond))
                for role, to in self._named(key)
            ]
        for link in self._catalog.tables.values():
            held = [key for key in link.parents if key.target is table]
            granted = list(filter(_leads_to_grants, link.parents))
            if len(link.parents) == 2 and held and granted and link.name in self._graph.order:
                yield self._grants(link, held[0], granted[0], beyond)

    def _grants(self, link: Table, held: ForeignKey, key: ForeignKey, beyond: bool) -> list[Seat]:
        place, target = (link, held, key), identifier(key.pairs[0][1])
        none = [Seat("", {}, {place: "false"})]
        if "permission" in key.target.name:
            return [*none, Seat(_ALL + key.target.name, {}, {place: "true"})]
        named = [
            Seat(
                role,
                {},
                {place: f"{target} = {literal(to)}"},
                self._is_wide(role, held.target, beyond),
            )
            for role, to in self._named(key)
        ]
        return named if held.target is self._who.membership else none + named

    def lacks(self, table: str, column: str, name: object) -> bool:
        """Whether that is the name of a group that an actor could be in, if only there were one."""
        targets = {key.target.name: key.target for _, _, key in self.seats[0].grants}
        if table not in targets or targets[table].columns[column].type.category != "S":
            return False
        return all(row[column] != name for row in self._graph.rows(table))

    def founded(self, table: str, column: str, name: str) -> Seat:
        """Give the table's first row that name. Returns the seat in it."""
        target, named = self._catalog.tables[table], f"{identifier(column)} = {literal(name)}"
        with suppress(Rejected):
            first = identity(target, self._graph.rows(table)[0])
            self._store.run(f"update {target.sql} set {named} where {first}")
        grants = {place: named for place in self.seats[0].grants if place[2].target is target}
        return Seat(name, {}, grants)

    def _is_wide(self, role: str, table: Table, beyond: bool) -> bool:
        if table is not self._who.actors:
            return False
        return is_platform(role) or (beyond and "admin" in role.lower())

    def _named(self, key: ForeignKey) -> list[tuple[str, str | None]]:
        """The roles that all tenants share, each with its key."""
        target, to = key.target, key.pairs[0][1]
        if target.name not in self._graph.order or self._graph.rows(target.name, 0):
            return []
        texts = [name for name, column in target.columns.items() if column.type.category == "S"]
        label = next((n for n in ("name", "slug", "code", "key", *texts) if n in texts), to)
        found = {
            str(row[label]): values.encode(target.columns[to], row[to])
            for row in self._graph.rows(target.name)
        }
        return [(role, found[role]) for role in _ranked(list(found))]

    def given(self, columns: Mapping[str, Any]) -> Seat:
        """From an override's `actor`."""
        known = {f"{t.name}.{name}": (t, name) for t in self._holders for name in t.columns}
        if actors := self._who.actors:
            known |= {name: (actors, name) for name in actors.columns}
        for name in columns.keys() - known.keys():
            fix = f'write "{nearest(name, known)}"' if known else "declare `actors` in exercise.py"
            cause = f"an override's `actor` names {name!r}, a column of no actor or membership"
            raise HermeticError("X_DECLARATION_UNKNOWN", cause, fix)
        chosen = {known[name]: to for name, to in columns.items()}
        seat = Seat("", {(t, n): values.encode(t.columns[n], to) for (t, n), to in chosen.items()})
        narrow = {
            pair for each in self.seats if not each.platform_wide for pair in each.columns.items()
        }
        wide = {pair for each in self.seats for pair in each.columns.items()} - narrow
        return Seat("", seat.columns, {}, not wide.isdisjoint(seat.columns.items()))

    def seat(self, seat: Seat, tenants: int, *, strict: bool = False) -> None:
        """Give each tenant's actor the seat. Unless `strict`, what the schema refuses is passed over."""
        for table in self._holders:
            rows = [row for at in range(tenants) for row in self._graph.rows(table.name, at)[:1]]
            changes = [
                f"{identifier(name)} = {literal(to)}"
                for (owner, name), to in seat.columns.items()
                if owner is table
            ]
            where = " or ".join(f"({identity(table, row)})" for row in rows)
            statements = [f"update {table.sql} set {', '.join(changes)} where {where}"] * bool(
                changes
            )
            for (link, held, key), condition in seat.grants.items():
                for row in rows if held.target is table else ():
                    [(own, to)], [(other, theirs)] = held.pairs[:1], key.pairs[:1]
                    holder = literal(values.encode(table.columns[to], row[to]))
                    statements.append(
                        f"delete from {link.sql} where {identifier(own)} = {holder}; "
                        f"insert into {link.sql} ({identifier(own)}, {identifier(other)}) "
                        f"select {holder}, {identifier(theirs)} from {key.target.sql} where {condition}"
                    )
            for statement in statements:
                try:
                    self._store.run(statement)
                except Rejected as error:
                    if strict:
                        cause = f"{table.name} refuses an override's `actor`: {error.message}"
                        fix = "give the column a value that the schema allows"
                        raise HermeticError("X_EXERCISE_ACTOR_USER_UNSEATED", cause, fix) from None


def identity(table: Table, row: Row) -> str:
    names = table.primary or table.columns
    return writing.condition(table, {n: values.encode(table.columns[n], row[n]) for n in names})


def _leads_to_grants(key: ForeignKey) -> bool:
    return words.nouns(key.target.name)[-1].endswith(_GRANTS)


def _roles(table: Table, column: Column, hint: Hint) -> list[str]:
    checks = [check.sql for check in table.checks if check.columns == (column.name,)]
    constants = candidates.Constants.within([*checks, *column.type.checks])
    listed = hint.choices or column.type.labels or constants.strings
    return _ranked(listed or (_USUAL if column.type.category == "S" else ()))


def _ranked(roles: Sequence[str]) -> list[str]:
    ordered = sorted(roles, key=rank)
    return ordered if len(ordered) <= _MOST_ROLES else [*ordered[:2], *ordered[2 - _MOST_ROLES :]]
