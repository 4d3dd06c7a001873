"""A local SMTP server that takes any login and any recipient."""

import asyncio
import logging
import socket
import ssl
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from hermetic.network.policy import LOOPBACK

# It imports typing.ByteString, of which Python 3.15 warns, and a project's warnings may be errors.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from aiosmtpd.smtp import SMTP, AuthResult

LARGEST_MAIL = 256 << 20


class _Server(SMTP):
    line_length_limit = 1 << 20


class _Handler:
    def __init__(self, accept: Callable[[bytes, str, Sequence[str]], bool]) -> None:
        self._accept = accept

    async def handle_DATA(self, server: object, session: object, envelope: Any) -> str:
        accepted = self._accept(envelope.original_content, envelope.mail_from, envelope.rcpt_tos)
        return "250 OK" if accepted else "451 4.3.0 mail.fail_once(): try again later"


def serve(
    accept: Callable[[bytes, str, Sequence[str]], bool], tls: ssl.SSLContext
) -> tuple[int, int]:
    """Returns a plain port that offers STARTTLS, and one with TLS from the start."""
    # aiosmtpd logs every command and login, which would reach caplog and the test's report.
    log = logging.getLogger("mail.log")
    log.addFilter(lambda record: record.threadName != thread.name)
    loop = asyncio.SelectorEventLoop()

    def listen(*, implicit: bool) -> int:
        def protocol() -> SMTP:
            return _Server(
                _Handler(accept),
                hostname="mail.hermetic.test",
                data_size_limit=LARGEST_MAIL,
                enable_SMTPUTF8=True,
                tls_context=None if implicit else tls,
                auth_require_tls=False,
                authenticator=lambda *_: AuthResult(success=True),
                loop=loop,
            )

        listener = socket.create_server((LOOPBACK, 0))
        # Or each line of a reply after the first would wait 40 ms. Its connections inherit this.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        starting = loop.create_server(protocol, sock=listener, ssl=tls if implicit else None)
        asyncio.run_coroutine_threadsafe(starting, loop).result()
        return int(listener.getsockname()[1])

    thread = threading.Thread(target=loop.run_forever, name="hermetic-mail", daemon=True)
    thread.start()
    return listen(implicit=False), listen(implicit=True)
