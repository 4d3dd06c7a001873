"""Assert a schema's verdict on one input. No handler runs."""

from collections.abc import Iterator, Mapping
from typing import Any

from hermetic import redact
from hermetic.errors import HermeticError

_CODE = "X_TEST_SCHEMA_VERDICT"


def assert_accepts(schema: Any, value: Any) -> None:
    """`schema` is an operation's name, a JSON Schema, a pydantic model or TypeAdapter, or the class
    of a Django form or DRF serializer."""
    __tracebackhide__ = True
    if problems := _problems(schema, value):
        cause = f"{_name(schema)} rejects the input{_listed(problems)}"
        raise HermeticError(_CODE, cause, "correct the input, or loosen the schema")


def assert_rejects(schema: Any, value: Any, *, field: str | None = None) -> None:
    """With `field`, such as "title" or "lines.0.amount", a problem must be at it or within it."""
    __tracebackhide__ = True
    problems = _problems(schema, value)
    if not problems:
        cause = f"{_name(schema)} accepts {redact.value('', value)!r:.300}"
        raise HermeticError(_CODE, cause, "tighten the schema, or use assert_accepts")
    if field and not any(f"{place}.".startswith(f"{field}.") for place, _ in problems):
        cause = f"{_name(schema)} rejects the input, but not for {field}{_listed(problems)}"
        raise HermeticError(_CODE, cause, f"make the rest of the input valid, and {field} invalid")


def _name(schema: Any) -> str:
    return schema if isinstance(schema, str) else getattr(schema, "__name__", "the schema")


def _listed(problems: list[tuple[str, str]]) -> str:
    return "".join(f"\n{place}: {what}" if place else f"\n{what}" for place, what in problems[:20])


def _problems(schema: Any, value: Any) -> list[tuple[str, str]]:
    """Each is a field's dotted path and what is wrong there."""
    __tracebackhide__ = True
    if isinstance(schema, str):
        return _of_operation(schema, value)
    if isinstance(schema, Mapping):
        return _of_json_schema(schema, value)
    if validate := getattr(schema, "model_validate", getattr(schema, "validate_python", None)):
        try:
            validate(value)
        except ValueError as error:
            if not hasattr(error, "errors"):
                raise
            return [(_dotted(each["loc"]), each["msg"]) for each in error.errors()]
        return []
    if isinstance(schema, type) and hasattr(schema, "is_valid"):
        is_form = hasattr(schema, "base_fields")
        bound = schema(data=value, files=value) if is_form else schema(data=value)
        return [] if bound.is_valid() else [*_flattened(bound.errors, ())]
    cause = f"a {type(schema).__name__} is no schema"
    fix = "pass an operation's name, a JSON Schema, or a model's, form's or serializer's class"
    raise HermeticError("X_INVARIANT", cause, fix)


def _dotted(path: Any) -> str:
    return ".".join(map(str, path))


def _flattened(errors: Any, path: tuple[object, ...]) -> Iterator[tuple[str, str]]:
    for key, each in errors.items() if isinstance(errors, Mapping) else enumerate(errors):
        if isinstance(each, str):
            yield _dotted(path), each
        else:
            yield from _flattened(each, (*path, key))


def _of_json_schema(schema: Any, value: Any, *within: str) -> list[tuple[str, str]]:
    from hermetic.api import validation

    found = validation.located(schema, value)
    return [(_dotted([*within, *each.path, *each.about]), each.message) for each in found]


def _of_operation(name: str, value: Any) -> list[tuple[str, str]]:
    __tracebackhide__ = True
    from hermetic import sandbox
    from hermetic.api import app
    from hermetic.api.operations import Call

    operation = app.of(sandbox.active()).operation(name)
    if not operation.documented or not (operation.body or operation.parameters):
        cause = f"{operation.name} has no schema for its input"
        raise HermeticError("X_INVARIANT", cause, "pass its form or serializer in its place")
    fields = value if isinstance(value, Mapping) else {"body": value}
    call = Call().with_flat(fields, operation)
    found = []
    for each in operation.parameters:
        if each.name in (given := getattr(call, each.place)):
            found += _of_json_schema(each.schema, given[each.name], each.name)
        elif each.required and each.place != "path":
            found.append((each.name, "it is required"))
    if (body := operation.body) and (body.required or call.body is not None):
        found += _of_json_schema(body.schema, {} if call.body is None else call.body)
    return found
