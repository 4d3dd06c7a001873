"""What tests render routes and templates with."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

from hermetic.api import app as apps
from hermetic.api import jar
from hermetic.api.client import Api, ApiResponse, Fields
from hermetic.errors import HermeticError
from hermetic.rendering import engines, templates
from hermetic.rendering.document import Document
from hermetic.sandbox import Sandbox


class Rendered(Document):
    def __init__(self, html: str, use: engines.Use, response: ApiResponse | None = None) -> None:
        super().__init__(html)
        self.context = use.context
        """What the outermost template was given, with what context processors added."""
        self.templates = list(use.templates)
        """The outermost first, and each only once."""
        self.components = list(use.components)
        """Those of them that were included or imported, and not extended."""
        self.response = response
        """A route's."""

    def __repr__(self) -> str:
        return f"<Rendered {', '.join(self.templates[:1])}: {len(self.html):,} characters>"


class Render:
    """Call it with a path. Cookies last from one call to the next, as in a browser."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    @cached_property
    def _api(self) -> Api:
        __tracebackhide__ = True
        return Api(apps.of(self._sandbox))

    def as_(self, actor: Any) -> Self:
        """Another, with its own cookies, signed in as this row or instance, or as nobody."""
        __tracebackhide__ = True
        other = copy(self)
        other._api = self._api.as_(actor)
        return other

    def route(
        self,
        url: str,
        *,
        params: Fields | None = None,
        headers: Mapping[str, str] | None = None,
        status: int = 200,
        follow_redirects: bool = False,
    ) -> Rendered:
        """One GET. It raises for any other status, so that no test reads a login page unawares."""
        __tracebackhide__ = True
        if not url.startswith(("/", "http://", "https://")):
            fix = f'start a path with "/", or write render.template({url!r})'
            raise HermeticError("X_INVARIANT", f"{url!r} is no path", fix)
        api = self._api
        with engines.recording() as usage:
            response = api.get(
                url, params=params, headers=headers, follow_redirects=follow_redirects, raises=False
            )
        if (error := response.error) and status != 500:
            if not isinstance(error, HermeticError) and (at := engines.locate(error)):
                raise templates.failed(error, at) from None
            raise error
        if response.status_code != status:
            raise _other_status(url, response, status)
        return Rendered(response.text, usage.behind(response.text), response)

    __call__ = route

    def template(
        self,
        name: str,
        context: Mapping[str, Any] | None = None,
        *,
        url: str = "/",
        headers: Mapping[str, str] | None = None,
    ) -> Rendered:
        """Inside a request for `url`, whose own view is not called."""
        __tracebackhide__ = True
        found, sent = templates.of(self._sandbox), {}
        if "_api" in vars(self):
            cookies = jar.joined(self._api.cookies.for_path(url))
            sent = self._api.headers | ({"cookie": cookies} if cookies else {})
        with engines.recording() as usage:
            html = found.render(name, context, url=url, headers={**sent, **(headers or {})})
        return Rendered(html, usage.behind(html))


def _other_status(url: str, response: ApiResponse, wanted: int) -> HermeticError:
    cause = f"GET {url} answered {response.status_code}, not {wanted}"
    fix = f"sign in with render.as_(actor), or pass status={response.status_code} if that is meant"
    if location := response.headers.get("location"):
        cause += f", and redirects to {location}"
        fix = "sign in with render.as_(actor), or pass follow_redirects=True"
    return HermeticError("X_RENDER_STATUS", cause, fix)
