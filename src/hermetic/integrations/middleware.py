"""The loop detector for a development server: a warning in the log for each loop in a request."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from hermetic.database import observer, taps
from hermetic.integrations import orms
from hermetic.loops import verdicts


class _Request:
    def __init__(self, path: str) -> None:
        self._path = path
        self._seen: list[observer.Seen] = []

    def listening(self) -> AbstractContextManager[None]:
        return observer.changed(heard=self._seen, request=self)

    def warn(self) -> None:
        for verdict in verdicts.find(self._seen[:], orms.eager_loads):
            logging.getLogger("hermetic").warning("%r: %s", self._path, verdict)
        self._seen.clear()


class _Streamed:
    """A WSGI body, which may send statements for as long as it is read."""

    def __init__(self, body: Any, request: _Request) -> None:
        self._body, self._request = body, request

    def __iter__(self) -> Iterator[bytes]:
        with self._request.listening():
            chunks = iter(self._body)
        while True:
            with self._request.listening():
                chunk = next(chunks, None)
            if chunk is None:
                break
            yield chunk
        self._request.warn()

    def close(self) -> None:
        self._request.warn()
        if hasattr(self._body, "close"):
            self._body.close()


class _Middleware:
    def __init__(self, app: Any) -> None:
        self.app = app
        taps.install()


class QueryLoopASGI(_Middleware):
    """Logs a warning to the `hermetic` logger for each loop in an HTTP request."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request = _Request(scope["path"])
        try:
            with request.listening():
                await self.app(scope, receive, send)
        finally:
            request.warn()


class QueryLoopWSGI(_Middleware):
    """Logs a warning to the `hermetic` logger for each loop in a request or its streamed body."""

    def __call__(self, environ: Any, start_response: Any) -> Any:
        request = _Request(environ.get("PATH_INFO", ""))
        try:
            with request.listening():
                body = self.app(environ, start_response)
        finally:
            request.warn()
        return body if isinstance(body, list | tuple) else _Streamed(body, request)
