"""Seed every table that can be, with the actors and their tenants' rows first."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from hermetic import children
from hermetic.api.declaration import Exercise
from hermetic.database.catalog import Catalog, Table
from hermetic.errors import HermeticError, nearest
from hermetic.exercise import frameworks, words
from hermetic.exercise.plausible import Plausible
from hermetic.factories import layers, nodes
from hermetic.factories.graph import Graph
from hermetic.factories.linking import Shape
from hermetic.factories.nodes import Node
from hermetic.factories.rules import quoted
from hermetic.factories.source import Source
from hermetic.postgres.connection import identifier

_MOST_STORED = 50
# A row that has one of these is out of use, and no handler would find it.
_SPENT = re.compile(
    r"(used|accepted|redeemed|deleted|removed|archived|revoked|cancell?ed|merged|replaced)_"
)
_MEMBERSHIPS = ("member", "seat", "role", "profile", "staff", "employee", "access")


@dataclass(frozen=True)
class Cast:
    """The tables that say who acts, and for whom."""

    tenants: Table | None = None
    actors: Table | None = None
    membership: Table | None = None

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.tenants, self.actors, self.membership) if table]


def cast(exercise: Exercise, catalog: Catalog) -> Cast:
    for field in ("skip", "factories", "shared"):
        for name in getattr(exercise, field):
            named_table(catalog, field, name)
    tenants = named_table(catalog, "tenants", exercise.tenants) if exercise.tenants else None
    actors = named_table(catalog, "actors", exercise.actors) if exercise.actors else None
    if not (tenants and actors) or tenants is actors:
        return Cast(tenants, actors)

    def likeness(table: Table) -> int:
        """Its key to the actors is no `created_by`, and it is named after both or as such a table."""
        to_actor = [k for k in table.parents if k.target is actors]
        to_tenant = [k for k in table.parents if k.target is tenants]
        if table in (tenants, actors) or not (to_actor and to_tenant):
            return 0
        name = words.snake(table.name).replace("_", "")
        plain = (*words.nouns(actors.name), "user", "member")
        if not any(words.noun(key.relation) in plain for key in to_actor):
            return 0
        pairs = [{*a.columns, *t.columns} for a in to_actor for t in to_tenant]
        return (
            2 * any({*key.columns} in pairs for key in table.keys)
            + 2 * all(words.nouns(each.name)[-1] in name for each in (tenants, actors))
            + 2 * any(word in name for word in _MEMBERSHIPS)
            + ("role" in table.columns or "role_id" in table.columns)
            - ("invit" in name) * 3
        )

    best = max(catalog.tables.values(), key=likeness)
    return Cast(tenants, actors, best if likeness(best) > 0 else None)


def named_table(catalog: Catalog, field: str, name: str) -> Table:
    if name not in catalog.by_any_name:
        fix = f"write {quoted(nearest(name, catalog.tables))}" if catalog.tables else "remove it"
        cause = f"`{field}` in exercise.py names {quoted(name)}, and there is no such table"
        raise HermeticError("X_DECLARATION_UNKNOWN", cause, fix)
    return catalog.by_any_name[name]


def seed(
    source: Source,
    exercise: Exercise,
    who: Cast,
    per_table: int,
    now: datetime,
    without: Collection[str],
) -> tuple[Graph, Plausible, list[HermeticError]]:
    """`without` are patterns of tables. The findings are of those that had to be left empty."""
    catalog = source.catalog
    tables = [table for table in catalog.tables.values() if not table.partition]
    left_out = {t for t in tables if any(fnmatchcase(t.name, each) for each in without)}
    left_out |= {catalog.by_any_name[name] for name in exercise.skip}
    owned = layers.owned_by(who.tenants, tables) | layers.owned_by(who.actors, tables)
    stored = _stored(source, [t for t in tables if t not in owned and t not in left_out])
    unset = {k for t in tables for k in t.parents if not k.required and _SPENT.match(k.relation)}
    spread = [who.membership] if who.membership else []
    unjudged: set[Table] = set()
    findings: list[HermeticError] = []
    while True:
        _with_dependants(left_out, tables)
        hinting = Plausible(who.actors, who.tables, now, unjudged)
        try:
            graph = Graph(
                source,
                tenants=2 if who.tenants else 1,
                per_table=per_table,
                tenant_table=who.tenants.name if who.tenants else None,
                skip=[table.name for table in left_out],
                factories=exercise.factories,
                shape=Shape(hinting, who.actors, spread, unset, stored),
            ).write()
        except HermeticError as error:
            table = catalog.by_any_name.get(str(error.meta.get("table")))
            if table is None or table in left_out:
                raise
            if table not in unjudged:
                unjudged.add(table)
                continue
            left_out.add(table)
            findings.append(_unseeded(table, error))
            if _with_dependants(left_out, tables).intersection(who.tables):
                raise findings[-1] from None
        else:
            return graph, hinting, findings


def _with_dependants(left_out: set[Table], tables: list[Table]) -> set[Table]:
    while more := {
        table
        for table in tables
        if table not in left_out and any(k.required and k.target in left_out for k in table.parents)
    }:
        left_out |= more
    return left_out


def _stored(source: Source, shared: list[Table]) -> dict[Table, list[Node]]:
    """The rows that migrations made, such as roles and plans, which the app knows by name."""
    found: dict[Table, list[Node]] = {}
    for table in shared:
        order = ", ".join(map(identifier, table.primary)) or "ctid"
        sql = f"select * from {table.sql} order by {order} limit {_MOST_STORED}"
        names, rows = source.own.run(sql)
        for row in rows:
            nodes.store(node := Node(table), {name: at for at, name in enumerate(names)}, row)
            found.setdefault(table, []).append(node)
    return found


def files(graph: Graph, tables: Collection[Table]) -> list[Path]:
    """Those that the seeded rows name, where they would be in the run's own folder."""
    named = (
        path_of(row[column])
        for table in tables
        for framework in frameworks.loaded()
        for column, path_of in framework.files(table).items()
        for row in graph.rows(table.name)
        if row[column]
    )
    return [path for path in named if path and path.is_relative_to(os.environ[children.SANDBOX])]


def _unseeded(table: Table, error: HermeticError) -> HermeticError:
    name = quoted(table.name)
    columns = error.meta.get("columns")
    given = ", ".join(f"{quoted(c)}: ..." for c in (columns if isinstance(columns, list) else ()))
    return HermeticError(
        "X_SEED_GRAPH_UNSATISFIED",
        f"{error.cause}\nIt stays empty, and so do the tables that need a row of it.",
        f"in exercise.py, add factories={{{name}: hermetic.Factory({name}, defaults={{{given}}})}}, "
        f'or skip={{{name}: "the reason"}}',
        meta={"key": table.name, "table": table.name},
    )
