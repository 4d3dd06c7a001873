"""Columns that point at a tenant's rows with no foreign key: by exercise.py, a model or their names."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from hermetic.api.declaration import Exercise, Off
from hermetic.database.catalog import Catalog, Column, ForeignKey, Table
from hermetic.errors import HermeticError, nearest
from hermetic.exercise import frameworks, seeding, words
from hermetic.exercise.binding import Binder
from hermetic.factories import layers
from hermetic.factories.rules import quoted

_NAMED = re.compile(r"(.+?)(?:_(id|pk|uuid|slug|key|code))?")
_ORG = {"org", "organization", "organisation"}


def followed(catalog: Catalog, exercise: Exercise, without: Collection[str]) -> Catalog:
    """A copy that has those as foreign keys, or with none the catalog itself.

    `without` are patterns of the tables that are not the app's.
    """
    if not (exercise.keys or any(_guesses(catalog, exercise, without))):
        return catalog
    copy = Catalog(catalog.document)
    for name, to in exercise.keys.items():
        table, column = _column(copy, name)
        if not isinstance(to, Off):
            _link(table, column, *_target(copy, to))
    while found := list(_guesses(copy, exercise, without)):  # A parent may only now be owned.
        for guess in found:
            _link(*guess)
    return copy


def unfollowed(
    catalog: Catalog, exercise: Exercise, tables: Collection[Table]
) -> Iterator[tuple[Table, Column]]:
    """Of those that belong to nobody, each that still has a column named for the tenant."""
    owned = _owned(catalog, exercise)
    for table in (table for table in tables if table not in owned):
        named = (
            column
            for column, relation, _ in _loose(catalog, exercise, table)
            if _names_tenant(relation, exercise) and column.type.name != "bool"
        )
        if column := next(named, None):
            yield table, column


def _owned(catalog: Catalog, exercise: Exercise) -> set[Table]:
    roots = (catalog.by_any_name.get(name or "") for name in (exercise.tenants, exercise.actors))
    return {table for root in roots for table in layers.owned_by(root, catalog.tables.values())}


def _names_tenant(relation: str, exercise: Exercise) -> bool:
    names = {"tenant", *words.nouns(exercise.tenants or "tenant")}
    return words.noun(relation) in (names | _ORG if names & _ORG else names)


def _loose(
    catalog: Catalog, exercise: Exercise, table: Table
) -> Iterator[tuple[Column, str, str | None]]:
    """Each column that nothing speaks for, with the two parts of a name such as `org_id`."""
    if table.partition or any(
        catalog.by_any_name.get(name) is table for name in (*exercise.shared, *exercise.skip)
    ):
        return
    taken = {name for key in table.parents for name in key.columns}
    for name in exercise.keys:
        owner, _, column = name.rpartition(".")
        taken |= {column} if catalog.by_any_name.get(owner) is table else set()
    for name, own in table.columns.items():
        if not (name in taken or own.generated) and (named := _NAMED.fullmatch(words.snake(name))):
            yield own, named[1], named[2]


def _guesses(
    catalog: Catalog, exercise: Exercise, without: Collection[str]
) -> Iterator[tuple[Table, Column, Table, Column]]:
    if not (tenant := catalog.by_any_name.get(exercise.tenants or "")):
        return
    tables = [
        table
        for table in catalog.tables.values()
        if not (table.partition or any(fnmatchcase(table.name, each) for each in without))
    ]
    owned, binder = _owned(catalog, exercise), Binder(tables, None)
    modelled = {own: to for each in frameworks.loaded() for own, to in each.pointers().items()}
    for table in tables:
        names = set(map(words.snake, table.columns))
        for column, relation, kind in _loose(catalog, exercise, table):
            if said := modelled.get(f"{table.name}.{column.name}"):
                owner, _, name = said.rpartition(".")
                parent = catalog.by_any_name.get(owner)
                if parent and parent in owned and name in parent.columns:
                    yield table, column, parent, parent.columns[name]
                continue
            # A generic relation says in another column which table it means.
            if not kind or column.volatile or relation == "object" or f"{relation}_type" in names:
                continue
            target = binder.table(relation) or (_names_tenant(relation, exercise) and tenant)
            if not target or target is table or target not in owned:
                continue
            if (bound := Binder.key(target, kind)) is None:
                continue
            to = target.columns[bound.column]
            # An app's own ids are often kept as text for its tenant, and other systems' for the rest.
            as_text = target is tenant and column.type.category == "S"
            if _is_unique(target, to) and (as_text or _kind(column) == _kind(to)):
                yield table, column, target, to


def _is_unique(table: Table, column: Column) -> bool:
    return column.required and any(key.columns == (column.name,) for key in table.keys)


def _kind(column: Column) -> str:
    return column.type.category if column.type.category in "NS" else column.type.name


def _link(table: Table, column: Column, target: Table, to: Column) -> None:
    """It is deferrable, since Postgres checks nothing."""
    name, pairs = f"{table.name}.{column.name}", ((column.name, to.name),)
    key = ForeignKey(name, (column.name,), target, pairs, True, column.required, enforced=False)
    table.parents.append(key)


def _target(catalog: Catalog, name: str) -> tuple[Table, Column]:
    if (table := catalog.by_any_name.get(name)) and len(table.primary) == 1:
        return table, table.columns[table.primary[0]]
    if "." not in name:
        seeding.named_table(catalog, "keys", name)
    return _column(catalog, name)


def _column(catalog: Catalog, name: str) -> tuple[Table, Column]:
    owner, _, column = name.rpartition(".")
    if (table := catalog.by_any_name.get(owner)) and column in table.columns:
        return table, table.columns[column]
    known = [f"{table.name}.{each}" for table in catalog.tables.values() for each in table.columns]
    cause = f"`keys` in exercise.py names {quoted(name)}, and there is no such column"
    fix = f"write {quoted(nearest(name, known))}" if known else "remove it"
    raise HermeticError("X_DECLARATION_UNKNOWN", cause, fix)
