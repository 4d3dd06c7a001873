"""Name the SQLAlchemy relationship that would load a loop's rows at once."""

from collections.abc import Iterator, Sequence

from hermetic.integrations.sqlalchemy import mappers


def loads(table: str, columns: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each table whose model has such a relationship, its name, and the fix."""
    for mapper in mappers.every():
        for relation in mapper.relationships if mapper.configured else ():
            leads_there = any(each.name == table for each in relation.mapper.tables)
            if leads_there and any(column.name in columns for column in relation.remote_side):
                name = mapper.class_.__name__
                fix = f"add .options(selectinload({name}.{relation.key})) to the query for {name}"
                yield getattr(mapper.local_table, "name", ""), relation.key, fix
