"""A framework's own request object, with no server and no app."""

import sys
from collections.abc import Mapping
from typing import Any, Literal

from hermetic.errors import HermeticError

_MODULES = ("starlette", "django", "werkzeug")


def auth_request(
    url: str = "https://example.test/",
    *,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    cookies: Mapping[str, str] | None = None,
    bearer: str | None = None,
    framework: Literal["starlette", "django", "werkzeug"] | None = None,
) -> Any:
    """An anonymous request, for testing an authenticator alone.

    `cookies` and `bearer` replace those headers. `framework` is needed unless just one is loaded.
    """
    __tracebackhide__ = True
    from hermetic.api import asgi, jar, wire, wsgi

    chosen = [
        name for name in _MODULES if name == framework or (not framework and name in sys.modules)
    ]
    if len(chosen) != 1:
        cause = f"auth_request cannot tell which of {', '.join(chosen or _MODULES)} is meant"
        raise HermeticError("X_INVARIANT", cause, 'pass framework="starlette", or another of them')
    message = wire.addressed(method, url)
    message.headers.setdefault("host", "example.test")
    message.headers |= {name.lower(): wire.header(text) for name, text in (headers or {}).items()}
    if cookies is not None:
        message.headers["cookie"] = jar.joined(jar.encoded(cookies))
    if bearer is not None:
        message.headers["authorization"] = wire.header(f"Bearer {bearer}")
    if chosen == ["starlette"]:
        from starlette.requests import Request

        async def receive() -> dict[str, str]:
            return {"type": "http.request"}

        return Request(asgi.scope(message), receive)
    if chosen == ["werkzeug"]:
        from werkzeug import wrappers

        return wrappers.Request(wsgi.environ(message))
    from django.apps import apps
    from django.core.handlers.wsgi import WSGIRequest

    request = WSGIRequest(wsgi.environ(message))
    if apps.is_installed("django.contrib.auth"):
        from django.contrib.auth.models import AnonymousUser

        request.user = AnonymousUser()
    return request
