"""The fields of a form or a serializer: their schemas, and the rows that they refer to."""

from functools import cache
from typing import Any

from django.core.exceptions import FieldDoesNotExist

from hermetic.integrations.routes.guesses import FIELDS, FILE

Columns = dict[str, tuple[str, str]]
_DEEPEST = 3
_SCHEMAS: dict[str, dict[str, Any]] = {
    **FIELDS,
    "ImageField": {**FILE, "contentMediaType": "image/png"},
    "BooleanField": {"type": "boolean"},
    "UUIDField": {"type": "string", "format": "uuid"},
    "TimeField": {"type": "string", "pattern": "^([01][0-9]|2[0-3]):[0-5][0-9]$"},
    "DateTimeField": {"type": "string", "format": "date-time"},
    "SlugField": {"type": "string", "pattern": "^[-a-zA-Z0-9_]+$"},
    "JSONField": {"type": "object"},
    "DictField": {"type": "object"},
    "ListField": {"type": "array"},
    "Field": {"type": "string"},
}
_BOUNDS = {
    "max_length": "maxLength",
    "min_length": "minLength",
    "max_value": "maximum",
    "min_value": "minimum",
}
_MANY = {"ModelMultipleChoiceField", "MultipleChoiceField", "ManyRelatedField", "ListSerializer"}


def form_of(model: Any, names: Any) -> Any:
    from django.forms import modelform_factory

    return modelform_factory(model, fields=names)


@cache
def read(form: Any) -> tuple[dict[str, Any], list[str], Columns]:
    """From its class, each writable field's schema, the required ones, and their columns."""
    return _read(form.base_fields if hasattr(form, "base_fields") else form().fields, 0)


def column(name: str, model: Any, field: str | None) -> Columns:
    try:
        found = model._meta.pk if field in (None, "pk") else model._meta.get_field(field)
    except FieldDoesNotExist:
        return {}
    return {name: (found.model._meta.db_table, found.column)}


def _read(fields: Any, depth: int) -> tuple[dict[str, Any], list[str], Columns]:
    properties, required, columns = {}, [], Columns()
    for name, field in fields.items():
        if getattr(field, "read_only", False) or getattr(field, "disabled", False):
            continue
        kinds = [kind.__name__ for kind in type(field).__mro__]
        if "HiddenField" in kinds:
            continue
        many = not _MANY.isdisjoint(kinds)
        one = getattr(field, "child_relation", getattr(field, "child", field)) if many else field
        schema, named = _field(name, one, depth)
        properties[name] = {"type": "array", "items": schema} if many else schema
        columns |= named
        if field.required:
            required.append(name)
    return properties, required, columns


def _field(name: str, field: Any, depth: int) -> tuple[dict[str, Any], Columns]:
    kinds = [kind.__name__ for kind in type(field).__mro__]
    schema: dict[str, Any]
    if "Serializer" in kinds:
        properties, required, inner = _read(field.fields if depth < _DEEPEST else {}, depth + 1)
        if model := getattr(getattr(field, "Meta", None), "model", None):
            inner |= column(model._meta.pk.name, model, None)
        schema = {"type": "object", "properties": properties, "required": required}
        return schema, {f"{name}.{part}": to for part, to in inner.items()}
    if "ModelChoiceField" in kinds or "RelatedField" in kinds:
        model = getattr(field.queryset, "model", None)
        by = getattr(field, "to_field_name", None) or getattr(field, "slug_field", None)
        if model is None or "HyperlinkedRelatedField" in kinds:
            return {"type": "string"}, {}
        is_number = (
            by in (None, model._meta.pk.name) and "Auto" in model._meta.pk.get_internal_type()
        )
        return {"type": "integer" if is_number else "string"}, column(name, model, by)
    if "ChoiceField" in kinds and (choices := _choices(field.choices)):
        return {"enum": choices}, {}
    schema = dict(next(_SCHEMAS[kind] for kind in kinds if kind in _SCHEMAS))
    if schema.get("format") != "binary":
        if schema["type"] == "string" and field.required:
            schema["minLength"] = 1
        for attribute, keyword in _BOUNDS.items():
            if isinstance(bound := getattr(field, attribute, None), int | float):
                schema[keyword] = bound
    return schema, {}


def _choices(given: Any) -> list[Any]:
    found = []
    for choice, label in given.items() if isinstance(given, dict) else given:
        found += _choices(label) if isinstance(label, list | tuple) else [choice]
    return [getattr(choice, "value", choice) for choice in found if choice not in ("", None)]
