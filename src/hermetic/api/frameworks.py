"""What the client needs of a web framework. Integrations lend one for each that they know."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from fnmatch import fnmatchcase
from types import CodeType
from typing import TYPE_CHECKING, Any

from hermetic import callsite
from hermetic.api.operations import Operation

if TYPE_CHECKING:
    from hermetic.sandbox import Sandbox

HOST = "testserver"
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
CONVERTERS: Mapping[str, Mapping[str, Any]] = {
    "int": {"type": "integer", "minimum": 0},
    "float": {"type": "number", "minimum": 0},
    "uuid": {"type": "string", "format": "uuid"},
    "slug": {"type": "string", "minLength": 1, "pattern": "^[-a-zA-Z0-9_]+$"},
    "str": {"type": "string", "minLength": 1, "pattern": "^[^/]+$"},
}

caught: ContextVar[list[BaseException] | None] = ContextVar("caught", default=None)
"""During a request of ours: where to put an error that the framework turns into a 500."""
invalid: ContextVar[list[tuple[str, str]] | None] = ContextVar("invalid", default=None)
"""Likewise, for the fields that a form refuses."""


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    read: Callable[[], Operation]
    """All that the URL map and the view tell, which takes time to find out."""
    own: bool
    """Its view is the project's code."""


class Framework:
    """As it stands, that of an app of which nothing is known."""

    def __init__(self, app: Any) -> None:
        self.app = app

    def documents(self, only: str | None = None) -> list[dict[str, Any]]:
        """The app's OpenAPI documents. They may lack the operations whose `key` is not `only`."""
        return []

    def routes(self) -> Iterable[Route]:
        return ()

    def host(self) -> str:
        """One that the app answers to."""
        return HOST

    def serving(self) -> AbstractContextManager[object]:
        return nullcontext()

    def pass_csrf(self, headers: dict[str, str], cookies: dict[str, str]) -> None:
        """Add what a page of the app's own would send with a form."""

    def log_in(self, actor: Any) -> dict[str, str] | None:
        """The headers of a new session, if the framework has a login of its own."""
        return None

    def scratch_files(self, sandbox: "Sandbox") -> AbstractContextManager[object]:
        """Within it, what the framework's file storages write or delete is only a copy."""
        return nullcontext()

    def release(self) -> None:
        """Close what requests left open on this thread."""


detect: Callable[[Any], Framework] = Framework


def key(method: str, path: str) -> str:
    """The same for a route and its entry in a document, which may rename the parameters."""
    return f"{method} {PLACEHOLDER.sub('{}', path)}"


def allowed_host(patterns: Iterable[str]) -> str:
    hosts = [re.sub(r"^\*\.", "www.", pattern).lstrip(".") for pattern in patterns]
    return HOST if not hosts or any(fnmatchcase(HOST, host) for host in hosts) else hosts[0]


def code_of(view: Any) -> CodeType | None:
    """Of the function below all decorators."""
    return getattr(inspect.unwrap(getattr(view, "func", view)), "__code__", None)


def is_own(view: Any) -> bool:
    """Takes a function or a class."""
    module = inspect.getmodule(getattr(view, "func", view))
    return not callsite.is_library(getattr(module, "__file__", None) or "<")


def note_invalid(errors: Mapping[Any, Any]) -> None:
    """Takes a form's messages by field."""
    if (noted := invalid.get()) is not None:
        noted += [(name or "", str(each)) for name, told in errors.items() for each in told]


def note(error: BaseException | None) -> None:
    if error and (errors := caught.get()) is not None:
        errors.append(error)
