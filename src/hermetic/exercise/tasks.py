"""A job's signature, read as an operation whose body holds its arguments."""

import inspect
import re
from contextlib import suppress
from typing import Any

from hermetic.api.operations import Body, Handler, Operation

_FUNCTIONS = ("run", "fn", "func")  # Celery's, Dramatiq's, and the others'.
_SCHEMAS: dict[str, dict[str, Any]] = {
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "str": {"type": "string"},
    "dict": {"type": "object"},
    "UUID": {"type": "string", "format": "uuid", "x-stored": True},
}


def operation(name: str, task: Any) -> Operation:
    function = next((getattr(task, each) for each in _FUNCTIONS if hasattr(task, each)), task)
    parameters = list(inspect.signature(function).parameters.values())
    if getattr(task, "pass_context", False) or getattr(task, "takes_context", False):
        parameters = parameters[1:]
    named = [
        each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    ]
    schema = {
        "type": "object",
        "properties": {each.name: _schema(each.name, each.annotation) for each in named},
        "required": [each.name for each in named if each.default is each.empty],
    }
    # The words of its name stand in for a route: "send_invoice" is about invoices.
    path = "/".join(re.split(r"[\W_]+", name))
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Operation(
        "JOB", path, body=Body("application/json", schema, True), handler=Handler(code)
    )


def _schema(name: str, annotation: Any) -> dict[str, Any]:
    """By the annotation's text, which is all that there is of one that is put off."""
    with suppress(AttributeError):
        if annotation.__origin__.__name__ == "Literal" or "Literal" in repr(annotation.__origin__):
            return {"enum": list(annotation.__args__)}
    names = re.findall(r"\w+", annotation if isinstance(annotation, str) else repr(annotation))
    found = next((_SCHEMAS[each] for each in names if each in _SCHEMAS), {})
    many = {"list", "List", "Sequence", "Iterable", "tuple", "set"}.intersection(names)
    if found.get("type") != "object" and (many or (not found and name.endswith("_ids"))):
        return {"type": "array", "items": found}
    return found
