"""Call a WSGI app."""

import sys
from collections.abc import Callable
from io import BytesIO
from typing import Any
from urllib.parse import unquote

from hermetic.api.wire import Message, Reply


def environ(message: Message) -> dict[str, Any]:
    name, port = message.server
    made = {
        "REQUEST_METHOD": message.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote(message.path, "latin-1"),
        "QUERY_STRING": message.query,
        "SERVER_NAME": name,
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": "HTTP/1.1",
        "REMOTE_ADDR": "127.0.0.1",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": message.scheme,
        "wsgi.input": BytesIO(message.body),
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }
    for header, content in message.headers.items():
        start = "" if header in ("content-type", "content-length") else "HTTP_"
        made[start + header.upper().replace("-", "_")] = content
    return made


def call(app: Any, message: Message, reply: Reply) -> None:
    def start(status: str, headers: Any, exc_info: object = None) -> Callable[[bytes], object]:
        reply.start(int(status[:3]), headers)
        return reply.add

    try:
        body = app(environ(message), start)
        try:
            reply.cut = not all(map(reply.add, body))
        finally:
            if hasattr(body, "close"):
                body.close()
    except (Exception, SystemExit) as error:
        reply.errors.append(error)
