"""The requests in flight, what they raise, and how they are brought to an end."""

import asyncio
import sys
import time
import traceback
from collections.abc import Awaitable, Callable
from email.utils import formatdate
from pathlib import Path
from typing import Any

from hermetic import callsite
from hermetic.api import frameworks
from hermetic.errors import HermeticError, tail
from hermetic.integrations.serving.offshoots import Offshoots

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[None]]
Receive = Callable[[], Awaitable[Message]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

GRACE = 2.0
"""Seconds for a request to end by itself."""
_TO_TIDY = 0.5
_MOST_ERRORS = 10
_OURS = str(Path(__file__).parents[2])
_POOLS = ("concurrent/futures/thread.py", "anyio/_backends/_asyncio.py")


def told(error: BaseException) -> str:
    """Its traceback, from the project's first frame on if it has one."""
    if isinstance(error, HermeticError):
        return str(error)
    shown = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in shown.stack if not frame.filename.startswith(_OURS)]
    own = (n for n, frame in enumerate(frames) if not callsite.is_library(frame.filename))
    shown.stack[:] = frames[next(own, 0) :]
    return "".join(shown.format()).rstrip()


class _Request:
    def __init__(self, scope: Message, send: Send) -> None:
        self.name = f"{scope.get('method', 'WEBSOCKET')} {ascii(scope['path'])[1:-1]}"
        self._is_socket = self.endless = scope["type"] == "websocket"
        self._send, self._started, self._done, self.cut = send, False, False, False

    async def send(self, message: Message) -> None:
        kind = message["type"]
        if self.cut:
            raise ConnectionResetError("the test has ended this request")
        if kind == "http.response.start":
            headers = list(message.get("headers", ()))
            named = {name.lower(): content for name, content in headers}
            self.endless = named.get(b"content-type", b"").startswith(b"text/event-stream")
            if b"date" not in named:  # A browser counts a cookie's lifetime from it.
                headers.append((b"date", formatdate(time.time(), usegmt=True).encode()))
            message, self._started = message | {"headers": headers}, True
            print(self.name, message["status"])
        elif kind == "websocket.accept":
            print(self.name, 101)
        elif kind == "websocket.close" or (kind.endswith(".body") and not message.get("more_body")):
            self._done, self.endless = True, False
        await self._send(message)

    async def end(self) -> None:
        """The app then receives a disconnection, as if the client had gone."""
        if self.cut or self._done:
            return
        self.cut = True
        try:
            async with asyncio.timeout(_TO_TIDY):  # The client may have stopped reading.
                if self._is_socket:
                    await self._send({"type": "websocket.close", "code": 1001})
                    return
                if not self._started:
                    await self._send({"type": "http.response.start", "status": 503})
                await self._send({"type": "http.response.body"})
        except (OSError, RuntimeError):
            pass


class Traffic:
    """An ASGI app around the project's."""

    def __init__(self, app: App, before: Callable[[], None]) -> None:
        self._app, self._before = app, before
        self.open = True
        """False between tests, when a request would write to a database that is being reset."""
        self.errors: dict[str, HermeticError] = {}
        self._flying: dict[asyncio.Future[None], _Request] = {}
        self._offshoots = Offshoots()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = _Request(scope, send)
        if not self.open:
            return await request.end()
        self._before()
        task = asyncio.ensure_future(self._answer(request, scope, receive))
        self._flying[task] = request
        task.add_done_callback(self._flying.pop)
        await asyncio.wait([task])

    async def _answer(self, request: _Request, scope: Message, receive: Receive) -> None:
        frameworks.caught.set(_Noted(lambda error: self._note(request, error)))
        try:
            await self._app(scope, receive, request.send)
        except (Exception, SystemExit) as error:
            self._note(request, error)

    def _note(self, request: _Request, error: BaseException) -> None:
        if request.cut or _is_a_disconnection(error):
            return
        text = told(error)
        if text not in self.errors and len(self.errors) < _MOST_ERRORS:
            print(text, file=sys.stderr)
            self.errors[text] = HermeticError(
                "X_E2E_APP_RAISED",
                f"{request.name} raised {type(error).__name__}\n{tail(text)}",
                "mend it there; a test that expects it reads deploy.errors()",
                at=callsite.raising_line(error),
            )

    async def quiet(self) -> bool:
        """False if the app's code still runs for a request, or in what one has started."""
        if not await self._requests_end():
            return False
        until = time.monotonic() + GRACE
        while (left := self._offshoots.running()) and time.monotonic() < until:
            await asyncio.sleep(0.005)
        for at in dict.fromkeys(left):
            print(f"what {at} started did not end, so the server is killed")
        return not left

    async def _requests_end(self) -> bool:
        until = time.monotonic() + GRACE
        while self._flying and (now := time.monotonic()) < until:
            for request in [each for each in self._flying.values() if each.endless]:
                await request.end()
            if all(request.cut for request in self._flying.values()):
                until = min(until, now + _TO_TIDY)
            await self._pause(0.02)
        if not self._flying:
            return True
        await asyncio.gather(*(request.end() for request in self._flying.values()))
        for task, request in self._flying.items():
            print(request.name, "did not end, and was cancelled")
            request.cut = True
            task.cancel()
        await self._pause(_TO_TIDY)
        return not self._flying and not _a_thread_works()

    async def _pause(self, seconds: float) -> None:
        if self._flying:
            await asyncio.wait(self._flying, timeout=seconds)


class _Noted(list[BaseException]):
    """Tells at once, so that the error is known before the client has its 500."""

    def __init__(self, note: Callable[[BaseException], None]) -> None:
        self._note = note

    def append(self, error: BaseException) -> None:
        self._note(error)


def _is_a_disconnection(error: BaseException) -> bool:
    """A page that is closed in mid-request is no fault of the app's."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_a_disconnection, error.exceptions))
    names = ("ClientDisconnect", "ClientDisconnected", "WebSocketDisconnect")
    return type(error).__name__ in names


def _a_thread_works() -> bool:
    """Cancelling a request does not stop the thread that runs its view."""
    for frame in sys._current_frames().values():
        files = [each.f_code.co_filename for each, _ in traceback.walk_stack(frame)]
        if any(name.endswith(_POOLS) for name in files) and not all(
            map(callsite.is_library, files)
        ):
            return True
    return False
