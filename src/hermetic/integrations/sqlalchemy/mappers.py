"""Every model that SQLAlchemy has mapped. It has no public list of them."""

from typing import Any

from sqlalchemy.orm import mapperlib


def every() -> list[Any]:
    return [mapper for registry in mapperlib._all_registries() for mapper in registry.mappers]


def of_table(name: str) -> list[Any]:
    return [mapper for mapper in every() if getattr(mapper.local_table, "fullname", None) == name]
