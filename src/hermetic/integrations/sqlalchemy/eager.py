"""Name the SQLAlchemy relationship that would load a loop's rows at once."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy.orm import mapperlib


def loads(table: str, columns: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each table whose model has such a relationship, its name, and the fix."""
    mapper: Any
    for mapper in (
        mapper for registry in mapperlib._all_registries() for mapper in registry.mappers
    ):
        for relation in mapper.relationships if mapper.configured else ():
            leads_there = any(each.name == table for each in relation.mapper.tables)
            if leads_there and any(column.name in columns for column in relation.remote_side):
                name = mapper.class_.__name__
                fix = f"add .options(selectinload({name}.{relation.key})) to the query for {name}"
                yield getattr(mapper.local_table, "name", ""), relation.key, fix
