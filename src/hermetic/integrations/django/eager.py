"""Name the Django relation that would load a loop's rows at once."""

from collections.abc import Iterator, Sequence

from django.apps import apps


def loads(table: str, columns: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each table whose model has such a relation, and the fix."""
    for model in apps.get_models() if apps.ready else ():
        for field in model._meta.get_fields():
            other = field.related_model
            if other is None or other._meta.db_table != table:
                continue
            name = (
                field.name
                if field.concrete or not hasattr(field, "get_accessor_name")
                else field.get_accessor_name()
            )
            if not field.many_to_many:
                ends = field.target_field if field.concrete else getattr(field, "field", None)
                if getattr(ends, "column", None) not in columns:
                    continue
            method = (
                "select_related" if field.many_to_one or field.one_to_one else "prefetch_related"
            )
            yield model._meta.db_table, f'add .{method}("{name}") to the query for {model.__name__}'
