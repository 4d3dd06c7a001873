"""Starlette's Jinja2Templates, given a request that has been through the app's middleware."""

from copy import deepcopy
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from hermetic.api import asgi
from hermetic.api.app import App
from hermetic.api.wire import Message
from hermetic.integrations.templates.jinja import Bare


class OfStarlette(Bare):
    def __init__(self, wrapper: Any, app: App | None) -> None:
        super().__init__(wrapper.env)
        self._wrapper, self._app = wrapper, app

    def render(self, name: str, context: dict[str, Any], request: Message) -> str:
        outcome: list[str | Exception] = []

        def view(scope: Any) -> None:
            try:
                page = self._wrapper.TemplateResponse(Request(scope), name, context)
                outcome.append(page.body.decode())
            except Exception as error:  # Starlette would answer it with a 500.
                outcome.append(error)

        async def answer(scope: Any, receive: Any, send: Any) -> None:
            await run_in_threadpool(view, {"router": served.router} | scope)
            await Response()(scope, receive, send)

        served: Any = self._app and self._app.framework.app
        if self._app and isinstance(served, Starlette):
            routing, served.router.middleware_stack = served.router.middleware_stack, answer
            try:
                self._app.deliver(deepcopy(request), {})
            finally:
                served.router.middleware_stack = routing
        if not outcome:  # A middleware answered, as one does that asks for a login.
            view(asgi.scope(request) | {"app": served})
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]
