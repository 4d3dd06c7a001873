"""The routes of a Starlette or FastAPI app."""

import inspect
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from hermetic.api import frameworks
from hermetic.api.frameworks import CONVERTERS, METHODS, Framework, Route
from hermetic.api.operations import Handler, Operation, Parameter

_CONVERTORS = {"IntegerConvertor": "int", "FloatConvertor": "float", "UUIDConvertor": "uuid"}


class Routes(Framework):
    def __init__(self, app: Any) -> None:
        super().__init__(app)
        guards = (each.kwargs.get("allowed_hosts") for each in app.user_middleware)
        self._host = frameworks.allowed_host(next(filter(None, guards), ()))

    def host(self) -> str:
        return self._host

    def documents(self, only: str | None = None) -> list[dict[str, Any]]:
        """Those of mounted apps too, with their paths from the root."""
        return [
            (made := app.openapi())
            | {"paths": {prefix + path: item for path, item in made.get("paths", {}).items()}}
            for prefix, app in list(_apps("", self.app))
            if hasattr(app, "openapi")
        ]

    def routes(self) -> Iterator[Route]:
        for prefix, app in _apps("", self.app):
            for route in _routes(app):
                view = getattr(route, "endpoint", None)
                is_class = inspect.isclass(view)
                served = getattr(route, "methods", None) or ()
                for method in METHODS if view else ():
                    code = getattr(view, method.lower(), None) if is_class else view
                    if code and (is_class or method in served):
                        path = prefix + route.path_format
                        read = partial(_operation, method, path, route, code)
                        yield Route(method, path, read, frameworks.is_own(view))


def _routes(app: Any) -> Any:
    """Newer FastAPI keeps an included router whole, where older ones copy its routes."""
    flatten = getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", iter)
    return flatten(app.routes)


def _apps(prefix: str, app: Any) -> Iterator[tuple[str, Any]]:
    yield prefix, app
    for route in _routes(app):
        if getattr(route, "routes", None) and getattr(route, "path", None) is not None:
            inner = route.app if hasattr(route.app, "routes") else route
            yield from _apps(prefix + route.path_format.removesuffix("/{path}"), inner)


def _operation(method: str, path: str, route: Any, view: Any) -> Operation:
    kinds = {name: _CONVERTORS.get(type(c).__name__) for name, c in route.param_convertors.items()}
    parameters = tuple(
        Parameter(name, "path", CONVERTERS[kinds.get(name) or "str"], True)
        for name in frameworks.PLACEHOLDER.findall(path)
    )
    handler = Handler(frameworks.code_of(view))
    return Operation(method, path, parameters, None, {}, route.name, False, handler)
