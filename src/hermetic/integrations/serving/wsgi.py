"""A WSGI app as an ASGI one, which streams, and stops reading a body that no one awaits."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from io import BytesIO
from typing import Any
from urllib.parse import unquote_to_bytes
from wsgiref.util import FileWrapper

from hermetic.integrations.serving.traffic import Message, Receive, Send

_THREADS = 64
_BLOCK = 1 << 18


class Wsgi:
    def __init__(self, app: Any) -> None:
        self._app, self._threads = app, ThreadPoolExecutor(_THREADS, "request")

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            if scope["type"] == "websocket":
                await send({"type": "websocket.close"})
            return
        body, message = BytesIO(), Message(more_body=True)
        while message.get("more_body"):
            message = await receive()
            body.write(message.get("body", b""))
        if message["type"] == "http.disconnect":
            return
        loop, gone = asyncio.get_running_loop(), asyncio.ensure_future(receive())

        async def send_all(messages: list[Message]) -> bool:
            for each in messages:
                await send(each)
            return not gone.done()

        def deliver(messages: list[Message]) -> bool:
            return asyncio.run_coroutine_threadsafe(send_all(messages), loop).result()

        try:
            work = partial(self._respond, _environ(scope, body), deliver)
            await loop.run_in_executor(self._threads, copy_context().run, work)
        finally:
            gone.cancel()

    def _respond(self, environ: dict[str, Any], deliver: Any) -> None:
        head: list[Message] = []
        sent = False

        def write(chunk: bytes, more: bool = True) -> bool:
            nonlocal sent
            first, sent = [] if sent else head, True
            part = {"type": "http.response.body", "body": chunk, "more_body": more}
            return bool(deliver([*first, part]))

        def start_response(status: str, headers: Any, raised: Any = None) -> Any:
            if raised and sent:
                raise raised[1]
            pairs = [(n.encode("latin-1"), to.strip().encode("latin-1")) for n, to in headers]
            head[:] = [{"type": "http.response.start", "status": int(status[:3]), "headers": pairs}]
            return write

        chunks = self._app(environ, start_response)
        try:
            if all(map(write, filter(None, chunks))):
                write(b"", more=False)
        finally:
            getattr(chunks, "close", lambda: None)()


def _environ(scope: Message, body: BytesIO) -> dict[str, Any]:
    environ: dict[str, Any] = {}
    for name, content in scope["headers"]:
        key = name.decode("latin-1").upper().replace("-", "_")
        key = key if key == "CONTENT_TYPE" else f"HTTP_{key}"
        before = environ[key] + ("; " if key == "HTTP_COOKIE" else ",") if key in environ else ""
        environ[key] = before + content.decode("latin-1")
    for key in ("HTTP_CONTENT_LENGTH", "HTTP_TRANSFER_ENCODING"):  # The body is here, whole.
        if environ.pop(key, None):
            environ["CONTENT_LENGTH"] = str(body.tell())
    body.seek(0)
    return environ | {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(scope["raw_path"]).decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0],
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": body,
        "wsgi.file_wrapper": lambda file, _=None: FileWrapper(file, _BLOCK),
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }
