"""An index, as a SQLAlchemy model declares it."""

import json
from collections.abc import Sequence

from hermetic.exercise.plans.wording import Part
from hermetic.integrations.sqlalchemy import mappers


def declare(table: str, name: str, parts: Sequence[Part]) -> str | None:
    for mapper in mappers.of_table(table):
        if not mapper.single:
            index = f'Index("{name}", {", ".join(map(_key, parts))})'
            return f"add {index} to {mapper.class_.__name__}.__table_args__, and to a migration"
    return None


def _key(part: Part) -> str:
    name = json.dumps(part.column)
    if not part.function and not part.descending:
        return name
    key = f"func.{part.function}(column({name}))" if part.function else f"column({name})"
    return key + ".desc()" * part.descending
