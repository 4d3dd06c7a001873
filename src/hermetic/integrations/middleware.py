"""The loop detector for a development server: a warning in the log for each loop in a request."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hermetic.database import observer, taps
from hermetic.integrations import orms
from hermetic.loops import verdicts


@contextmanager
def _warning(path: str) -> Iterator[None]:
    seen: list[observer.Seen] = []
    try:
        with (
            observer.setting(observer.listener, seen),
            observer.setting(observer.request, object()),
        ):
            yield
    finally:
        for verdict in verdicts.find(seen, orms.eager_load):
            logging.getLogger("hermetic").warning("%r: %s", path, verdict)


class _Middleware:
    def __init__(self, app: Any) -> None:
        self.app = app
        taps.install()


class QueryLoopASGI(_Middleware):
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        with _warning(scope["path"]):
            await self.app(scope, receive, send)


class QueryLoopWSGI(_Middleware):
    def __call__(self, environ: Any, start_response: Any) -> Any:
        with _warning(environ.get("PATH_INFO", "")):
            return self.app(environ, start_response)
