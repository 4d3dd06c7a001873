"""Check a value against a JSON Schema. No reference is ever fetched, from a host or from a file."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import jsonschema_rs

from hermetic.api.operations import Schema
from hermetic.errors import HermeticError

_VALUE = "\0"
_KINDS = {dict: "the object", list: "the list", str: "the text", bool: "the boolean"}


class Problem(NamedTuple):
    path: tuple[str | int, ...]
    message: str
    """It never quotes the value, which may be a secret."""
    about: tuple[str, ...] = ()
    """The name of the property that is missing there, if that is the problem."""

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message


def problems(schema: Schema, value: Any) -> list[str]:
    return [str(problem) for problem in located(schema, value)]


def located(schema: Schema, value: Any, *, formats: bool = True) -> list[Problem]:
    errors = validator(schema, formats=formats).iter_errors(plain(value))
    return list(dict.fromkeys(problem for error in errors for problem in _explain(error)))


def validator(schema: Schema | bool, *, formats: bool = True) -> jsonschema_rs.Validator:
    return _compiled(json.dumps(schema, default=_listed), formats)


def plain(value: Any) -> Any:
    """As JSON has it. A file counts as text with one character for each byte."""
    if isinstance(value, Mapping):
        return {str(name): plain(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain(member) for member in value]
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _listed(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else str(value)


def _refuse(uri: str) -> NoReturn:
    raise ValueError("hermetic reads no schema from elsewhere")


@lru_cache(maxsize=2048)
def _compiled(text: str, formats: bool) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(
            json.loads(text), validate_formats=formats, retriever=_refuse, mask=_VALUE
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        reason = str(error).partition("\n")[0].replace(_VALUE, "a value")
        where = "/".join(map(str, getattr(error, "instance_path", ())))
        raise HermeticError(
            "X_CONTRACT_SCHEMA_INVALID",
            f"a schema cannot be used{f' at {where}' if where else ''}: {reason}",
            "correct it, and put what it refers to in its own $defs",
            meta={"key": reason},
        ) from None


def _explain(error: jsonschema_rs.ValidationError) -> Iterator[Problem]:
    """Of a union, what is wrong with the one member that is of the value's type, if there is one."""
    members = [
        errors
        for errors in getattr(error.kind, "context", ())
        if not any(e.kind.name == "type" and e.instance_path == error.instance_path for e in errors)
    ]
    if len(members) == 1 and members[0]:
        for inner in members[0]:
            yield from _explain(inner)
    else:
        kind = "null" if error.instance is None else _KINDS.get(type(error.instance), "the number")
        about = (error.kind.as_dict()["property"],) if error.kind.name == "required" else ()
        yield Problem(tuple(error.instance_path), error.message.replace(_VALUE, kind), about)
