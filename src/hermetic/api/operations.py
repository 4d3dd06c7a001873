"""One HTTP operation, whichever framework or document it was read from, and one call of it."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from types import CodeType
from typing import Any

from hermetic import callsite, redact

Schema = Mapping[str, Any]
"""JSON Schema 2020-12 that stands alone: each `$ref` leads into its own `$defs`. A file is a
string with the format "binary"."""


@dataclass(frozen=True)
class Parameter:
    name: str
    place: str
    """One of "path", "query", "header" and "cookie"."""
    schema: Schema
    required: bool
    separator: str | None = None
    """What joins a list's items, where the name is not repeated for each."""
    deep: bool = False
    """An object's members are sent as name[member]."""


@dataclass(frozen=True)
class Body:
    media_type: str
    schema: Schema
    """Without the properties that are read-only."""
    required: bool


@dataclass(frozen=True)
class Handler:
    """What the framework knows of the code behind an operation."""

    code: CodeType | None = None
    """Of the innermost function, or the view's method."""
    table: str | None = None
    """Of the view's model."""
    fields: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The table and column that an input stands for, by its name, where a form or serializer says.
    A field of a nested object, or of each in a list, is named as in "keywords.id"."""
    view: type | None = None
    """Its class, whose methods may all be a library's."""

    @property
    def at(self) -> str | None:
        """The file and line of the project's own function, or else of its class."""
        if self.code and not callsite.is_library(self.code.co_filename):
            return f"{self.code.co_filename}:{self.code.co_firstlineno}"
        return _line_of(self.view) if self.view else None


@cache
def _line_of(view: type) -> str | None:
    with suppress(OSError, TypeError):
        if not callsite.is_library(file := inspect.getfile(view)):
            return f"{file}:{inspect.getsourcelines(view)[1]}"
    return None


@dataclass(frozen=True, eq=False)
class Operation:
    method: str
    path: str
    """From the app's root, with each parameter as {name}."""
    parameters: tuple[Parameter, ...] = ()
    body: Body | None = None
    responses: Mapping[str, Schema | None] = field(default_factory=dict)
    """The schema of the JSON answer, by "200", "2XX" or "default". None where there is none."""
    identifier: str | None = None
    """Its operationId, or the name of its URL."""
    documented: bool = True
    """False if it was read from the URL map, where its methods and input may be guesses."""
    handler: Handler = field(default_factory=Handler)

    @property
    def name(self) -> str:
        return f"{self.method} {self.path}"


@dataclass(frozen=True, repr=False)
class Call:
    """An operation's input. A job's arguments are its `body`, by name. A file is bytes."""

    path: Mapping[str, Any] = field(default_factory=dict)
    query: Mapping[str, Any] = field(default_factory=dict)
    header: Mapping[str, Any] = field(default_factory=dict)
    cookie: Mapping[str, Any] = field(default_factory=dict)
    body: Any = None

    def flat(self) -> dict[str, Any]:
        """As users see it: the parameters and the body's fields together.

        A body that is no object is under "body". Of a path and a body that share a name, this has
        the path's.
        """
        fields = self.body if isinstance(self.body, dict) else {"body": self.body}
        fields = {} if self.body is None else fields
        return {**fields, **self.cookie, **self.header, **self.query, **self.path}

    def with_flat(self, given: Mapping[str, Any], operation: Operation | None) -> "Call":
        """The reverse of `flat`. An unknown name goes in the body, or with none in the query."""
        places = {p.name: p.place for p in operation.parameters} if operation else {}
        places |= dict.fromkeys(self.path, "path")
        rest = "query" if operation and not operation.body and self.body is None else "body"
        parts: dict[str, Any] = {name: {} for name in ("path", "query", "header", "cookie", "body")}
        for name, content in given.items():
            parts[places.get(name, rest)][name] = content
        if isinstance(self.body, dict):
            parts["body"] |= {name: self.body[name] for name in self.body if name in places}
        elif not parts["body"] or parts["body"].keys() == {"body"}:
            parts["body"] = parts["body"].get("body")
        return replace(self, **parts)


@dataclass(frozen=True, repr=False)
class Answer:
    status: int
    """500 if the app raised."""
    headers: Mapping[str, str]
    """By lower-case name."""
    body: bytes
    error: BaseException | None = None
    """What the app did not catch, also where its framework made a 500 of it."""
    cookies: tuple[str, ...] = ()
    """Each Set-Cookie header."""
    cut: bool = False
    """The body is only the start of a stream."""
    invalid: tuple[tuple[str, str], ...] = ()
    """Each field that a form of the app's refused, and why, whatever the page shows of that."""
    credentials: tuple[str, ...] = ()
    """What signed the request in, to be masked wherever the app repeats it."""

    def masked(self, text: str) -> str:
        for secret in self.credentials:
            text = text.replace(secret, redact.MASK)
        return redact.text(text)
