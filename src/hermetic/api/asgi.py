"""Call an ASGI app, on one event loop that lasts as long as its lifespan."""

import asyncio
import threading
from collections.abc import Awaitable
from contextlib import suppress
from contextvars import Context
from queue import SimpleQueue
from typing import Any, TypeVar
from urllib.parse import unquote

from hermetic import callsite
from hermetic.api.wire import Message, Reply
from hermetic.errors import HermeticError, tail

T = TypeVar("T")
PATIENCE = 1.0
"""Seconds to wait for the tasks that a request leaves running, and for those that are cancelled."""
_VERSIONS = {"version": "3.0", "spec_version": "2.3"}


def scope(message: Message) -> dict[str, Any]:
    return {
        "type": "http",
        "asgi": dict(_VERSIONS),
        "http_version": "1.1",
        "method": message.method,
        "scheme": message.scheme,
        "path": unquote(message.path),
        "raw_path": message.path.encode(),
        "root_path": "",
        "query_string": message.query.encode(),
        "headers": [(name.encode(), text.encode()) for name, text in message.headers.items()],
        "client": ("127.0.0.1", 50000),
        "server": message.server,
    }


class Server:
    """The loop has a thread of its own, so that sync tests, async tests and threads can share it."""

    def __init__(self, app: Any) -> None:
        self._app = app
        self.state: dict[str, Any] = {}
        self.serving: set[asyncio.Task[Any]] = set()
        """The tasks of our calls and of lasting connections. A request waits for no such task."""
        self._events: asyncio.Queue[dict[str, str]] = asyncio.Queue()
        self._outcomes: asyncio.Queue[Any] = asyncio.Queue()
        self._lifespan: asyncio.Task[None] | None = None
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="app", daemon=True)
        self._thread.start()

    def run(self, work: Awaitable[T]) -> T:
        """In a copy of the caller's context."""
        __tracebackhide__ = True
        done: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        tasks: list[asyncio.Task[None]] = []

        async def finish() -> None:
            try:
                done.put((await work, None))
            except BaseException as error:
                done.put((None, error))
            finally:
                self.serving.discard(tasks[0])

        def begin() -> None:
            tasks.append(self.loop.create_task(finish()))
            self.serving.add(tasks[0])

        self.loop.call_soon_threadsafe(begin)
        try:
            result: T
            result, error = done.get()
        except BaseException:  # The test's deadline has come, and its request must not outlive it.
            self.loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            raise
        if error:
            raise error
        return result

    def start(self) -> None:
        __tracebackhide__ = True
        Context().run(self.run, self._turn("startup"))  # With nothing of the test that asked first.

    def restart(self) -> None:
        """On the same loop. The shutdown may well fail, on connections that are dead."""
        __tracebackhide__ = True
        with suppress(HermeticError):
            self.run(self._end_lifespan())
        self._events, self._outcomes, self._lifespan = asyncio.Queue(), asyncio.Queue(), None
        self.state.clear()
        self.start()

    def close(self) -> None:
        __tracebackhide__ = True
        try:
            self.run(self._end())
        finally:
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()
            self.loop.close()

    async def _live(self) -> None:
        asked = False

        async def receive() -> dict[str, str]:
            nonlocal asked
            asked = True
            return await self._events.get()

        lifespan = {"type": "lifespan", "asgi": dict(_VERSIONS), "state": self.state}
        try:
            await self._app(lifespan, receive, self._outcomes.put)
            self._outcomes.put_nowait(None)
        except (Exception, SystemExit) as error:
            # An app that has no lifespan says so by raising before it reads an event.
            self._outcomes.put_nowait(error if asked else None)

    async def _turn(self, event: str) -> None:
        __tracebackhide__ = True
        self._lifespan = self._lifespan or self.loop.create_task(self._live())
        self._events.put_nowait({"type": f"lifespan.{event}"})
        outcome = await self._outcomes.get()
        if isinstance(outcome, dict) and outcome["type"].endswith(".failed"):
            raised = None if self._outcomes.empty() else self._outcomes.get_nowait()
            outcome = raised or RuntimeError(tail(outcome.get("message", ""), 5))
        if isinstance(outcome, HermeticError):
            raise outcome
        if isinstance(outcome, BaseException):
            raise HermeticError(
                "X_APP_LIFESPAN_FAILED",
                f"the app's {event} raised {type(outcome).__name__}: {outcome}",
                "correct that line, or set what it lacks under [tool.hermetic.env]",
                at=callsite.raising_line(outcome),
            )

    async def _end(self) -> None:
        try:
            await self._end_lifespan()
        finally:
            await self.loop.shutdown_asyncgens()

    async def _end_lifespan(self) -> None:
        try:
            if self._lifespan and not self._lifespan.done():
                await self._turn("shutdown")
        finally:
            if left := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in left:
                    task.cancel()
                await asyncio.wait(left, timeout=PATIENCE)

    async def call(self, message: Message, reply: Reply) -> None:
        unread = [{"type": "http.request", "body": message.body, "more_body": False}]
        over, before = asyncio.Event(), asyncio.all_tasks()
        task = asyncio.current_task()
        assert task
        timers: list[asyncio.TimerHandle] = []

        def cut() -> None:
            if not over.is_set():
                reply.cut = True
                over.set()
                task.cancel()

        async def receive() -> dict[str, Any]:
            if unread:
                return unread.pop()
            await over.wait()
            return {"type": "http.disconnect"}

        async def send(event: dict[str, Any]) -> None:
            if over.is_set():
                await asyncio.sleep(0)  # A stream that never waits could not be cancelled.
            elif event["type"] == "http.response.start":
                sent = event.get("headers", ())
                headers = ((n.decode("latin-1"), v.decode("latin-1")) for n, v in sent)
                reply.start(event["status"], headers)
                timers.append(self.loop.call_later(reply.seconds, cut))
            elif event["type"] == "http.response.body":
                has_room = reply.add(bytes(event.get("body", b"")))
                if not event.get("more_body"):
                    over.set()
                elif not has_room:
                    cut()

        try:
            await self._app(scope(message) | {"state": self.state.copy()}, receive, send)
        except (Exception, SystemExit) as error:
            reply.errors.append(error)
        except asyncio.CancelledError as error:
            if not task.cancelling():
                reply.errors.append(error)
            elif not reply.cut:
                raise
        finally:
            for timer in timers:
                timer.cancel()
        if left := asyncio.all_tasks() - before - self.serving:
            await asyncio.wait(left, timeout=PATIENCE)
