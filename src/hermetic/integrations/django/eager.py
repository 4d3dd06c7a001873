"""Name the Django relation that would load a loop's rows at once."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.apps import apps


def loads(table: str, columns: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each table whose model has such a relation, its name, and the fix."""
    for model in apps.get_models() if apps.ready else ():
        for field in () if model._meta.proxy else model._meta.get_fields():
            other = field.related_model
            if other is None or other._meta.db_table != table or _key(field) not in columns:
                continue
            name = field.get_accessor_name() if hasattr(field, "get_accessor_name") else field.name
            single = field.many_to_one or field.one_to_one
            # select_related takes a reverse relation's query name, and not its attribute.
            call = f'select_related("{field.name}")' if single else f'prefetch_related("{name}")'
            yield model._meta.db_table, name, f"add .{call} to the query for {model.__name__}"


def _key(field: Any) -> Any:
    """The column by which Django looks up the other end."""
    reverse = getattr(field, "field", None)
    if field.many_to_many:
        return reverse.m2m_reverse_name() if reverse else field.m2m_column_name()
    if reverse:
        return reverse.column
    return getattr(field, "object_id_field_name", None) or field.foreign_related_fields[0].column
