"""One lasting connection to the app in this process."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from contextvars import ContextVar, copy_context
from itertools import takewhile
from typing import Any

from hermetic.api import asgi, frameworks, wire, wsgi
from hermetic.api.app import App
from hermetic.database import observer
from hermetic.live import interrupting, timers

_tasks: ContextVar[set[asyncio.Task[Any]] | None] = ContextVar("tasks", default=None)


class Link:
    """`on_body` takes each chunk of a response, or each message of a WebSocket."""

    def __init__(
        self, app: App, on_body: Callable[[Any], None], errors: list[BaseException]
    ) -> None:
        self._app, self._on_body, self._errors = app, on_body, errors
        self.loop: asyncio.AbstractEventLoop | None = None
        self.answered, self.ended = threading.Event(), threading.Event()
        self.status, self.content_type = 0, ""
        self.close_code: int | None = None
        self.is_over = self._is_left = False
        self.tasks: set[asyncio.Task[Any]] = set()
        """The route's, and those that it began, while they run."""

    def _serve_here(self) -> None:
        """A stream asks the same again for each change, which is no loop to report."""
        frameworks.caught.set(self._errors)
        observer.ambient.set(observer.ambient.get()._replace(request=self, excuses=1))

    def _start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        self.status = status
        self.content_type = {n.lower(): text for n, text in headers}.get("content-type", "")
        self.answered.set()

    def _finish(self, error: BaseException | None) -> None:
        """Apps commonly let the error that tells of a disconnect escape."""
        if error and not self._is_left:
            self._errors.append(error)
        self.is_over = True
        self.answered.set()


class AsgiLink(Link):
    def open(self, message: wire.Message, subprotocols: list[str] | None) -> None:
        """With subprotocols, even none, it is a WebSocket."""
        server = self._app.server()
        self.loop = self._loop = server.loop
        scope = asgi.scope(message) | {"state": server.state.copy()}
        first: dict[str, Any] = {"type": "http.request", "body": b"", "more_body": False}
        if subprotocols is not None:
            first = {"type": "websocket.connect"}
            del scope["method"]
            scope |= {"type": "websocket", "scheme": message.scheme.replace("http", "ws")}
            scope |= {"subprotocols": subprotocols, "extensions": {"websocket.http.response": {}}}
        self._kind = scope["type"]
        self._incoming: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._incoming.put_nowait(first)
        if timers.lead(self._loop):
            self._loop.set_task_factory(_marking(server.serving, self._loop.get_task_factory()))

        def begin() -> None:
            _tasks.set(self.tasks)
            self._serve_here()
            self._task = self._loop.create_task(self._serve(scope))
            self._task.add_done_callback(lambda _: self.ended.set())

        with self._app.framework.serving():
            self._loop.call_soon_threadsafe(begin, context=copy_context())

    def send(self, event: dict[str, Any]) -> None:
        self._loop.call_soon_threadsafe(self._incoming.put_nowait, event)

    def leave(self, *, abruptly: bool) -> None:
        self._is_left = True
        self.send({"type": f"{self._kind}.disconnect", "code": 1006 if abruptly else 1000})

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())
        self.ended.wait(asgi.PATIENCE)

    async def _serve(self, scope: dict[str, Any]) -> None:
        try:
            await self._app.application(scope, self._receive, self._send)
        except BaseException as error:
            self._finish(error)
        else:
            self._finish(None)

    async def _receive(self) -> dict[str, Any]:
        event = await self._incoming.get()
        if event["type"].endswith(".disconnect"):
            self._incoming.put_nowait(event)
        return event

    async def _send(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if self._is_left or self.is_over:
            await asyncio.sleep(0)  # A stream that never waits could not be cancelled.
        elif kind == "websocket.send":
            self._on_body(event["bytes"] if event.get("text") is None else event["text"])
        elif kind == "websocket.accept":
            self._start(101, ())
        elif kind == "websocket.close":
            self.close_code, self.is_over = event.get("code", 1000), True
            self._incoming.put_nowait({"type": "websocket.disconnect", "code": self.close_code})
            self._start(self.status or 403, ())
        elif kind.endswith("http.response.start"):
            sent = event.get("headers", ())
            self._start(event["status"], [(n.decode(), v.decode("latin-1")) for n, v in sent])
        elif kind == "http.response.body":
            self._on_body(bytes(event.get("body", b"")))
            self.is_over = not event.get("more_body")
            await asyncio.sleep(0)


class WsgiLink(Link):
    def open(self, message: wire.Message, subprotocols: list[str] | None) -> None:
        self._thread = threading.Thread(
            target=copy_context().run, args=(self._serve, message), name="stream", daemon=True
        )
        self._thread.start()

    def leave(self, *, abruptly: bool) -> None:
        """As under a server, the stream ends at its next chunk. Here a sleep ends it too."""
        self._is_left = True
        timers.dismiss(self._thread)

    def stop(self) -> None:
        """It has neither yielded nor slept, so it waits for something that will not come."""
        interrupting.close(self._thread)

    def _serve(self, message: wire.Message) -> None:
        def start(status: str, headers: Any, exc_info: object = None) -> Callable[[bytes], None]:
            self._start(int(status[:3]), headers)
            return self._on_body

        self._serve_here()
        failure = None
        try:
            with ExitStack() as stack:
                stack.callback(self._app.framework.release)
                body = self._app.application(wsgi.environ(message), start)
                stack.callback(getattr(body, "close", tuple))
                for chunk in takewhile(lambda _: not self._is_left, body):
                    self._on_body(chunk)
        except BaseException as error:
            failure = error
        self._finish(failure)
        self.ended.set()


def link(
    app: App, on_body: Callable[[Any], None], errors: list[BaseException]
) -> AsgiLink | WsgiLink:
    return (AsgiLink if app.is_asgi else WsgiLink)(app, on_body, errors)


def _marking(ours: set[asyncio.Task[Any]], factory: Any) -> Callable[..., asyncio.Task[Any]]:
    """A request waits for the tasks that begin during it, unless they are known to be another's."""

    def create(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
        task: asyncio.Task[Any] = (
            factory(loop, work, **options) if factory else asyncio.Task(work, loop=loop, **options)
        )
        if (its := _tasks.get()) is not None:
            for each in (ours, its):
                each.add(task)
                task.add_done_callback(each.discard)
        return task

    return create
