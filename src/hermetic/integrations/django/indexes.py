"""An index, as a Django model declares it."""

import json
from collections.abc import Sequence
from inspect import getfile

from django.apps import apps

from hermetic import callsite
from hermetic.exercise.plans.wording import Part


def declare(table: str, name: str, parts: Sequence[Part]) -> str | None:
    """None for a library's model and for the table of a many-to-many field, which have no Meta to edit."""
    for model in apps.get_models() if apps.ready else ():
        meta = model._meta
        fields = {field.column: field.name for field in meta.local_concrete_fields}
        if meta.db_table != table or not meta.managed or callsite.is_library(getfile(model)):
            continue
        if not all(part.column in fields for part in parts):
            continue
        if any(part.function for part in parts):
            keys = ", ".join(_expression(fields[part.column], part) for part in parts)
        else:
            keys = "fields=" + json.dumps(["-" * p.descending + fields[p.column] for p in parts])
        index = f'models.Index({keys}, name="{name}")'
        return f"add {index} to {model.__name__}.Meta.indexes, and run makemigrations"
    return None


def _expression(field: str, part: Part) -> str:
    maker = f"functions.{part.function.title()}" if part.function else "F"
    return f'models.{maker}("{field}")' + ".desc()" * part.descending
