"""The browser's way to other hosts: a mock's answer, or an allowed host's own bytes as they come."""

import http.client
import selectors
import socket
import ssl
from collections.abc import Callable
from contextlib import closing, suppress
from urllib.parse import urlsplit

import h11

from hermetic.network import places, seal, upstream
from hermetic.network.gate import Gate
from hermetic.network.messages import Request, Response
from hermetic.network.policy import listed
from hermetic.network.server import MockServer

_PASSING = Response()
_REWRITTEN = ("connection", "transfer-encoding", "expect", "content-length")
_CHUNK = 1 << 16  # More than a TLS record, so that a read leaves nothing decrypted behind.


class Passage(MockServer):
    """Each request to an allowed host has a connection of its own, so the next can meet a mock."""

    def __init__(self, gate: Gate, answer: Callable[[Request], Response | None]) -> None:
        super().__init__(answer, lambda _: None, lambda: gate.authority.context, gate.failed)
        self._gate = gate

    def passing(self, request: Request) -> Response | None:
        """What to answer with if it is for an allowed host, and no mock takes it."""
        with self._gate.lock:
            if not self._allows(request) or self._gate.mock_for(request):
                return None
            request.outcome = "allowed"
            self._gate.here.requests.append(request)
        return _PASSING

    def _allows(self, request: Request) -> bool:
        policy, parts = self._gate.policy, urlsplit(request.url)
        port = parts.port or places.DEFAULT_PORTS.get(parts.scheme, 80)
        allowed = listed(policy.allowed, places.host_name(parts.hostname or ""), port)
        return (policy.open or allowed) and not policy.offline

    def _write(
        self, connection: socket.socket, http: h11.Connection, request: Request, response: Response
    ) -> bool:
        if response is not _PASSING:
            return super()._write(connection, http, request, response)
        try:
            with closing(_send(request)) as host:
                _carry(connection, host)
        except OSError:
            return False
        return True


def _send(request: Request) -> socket.socket:
    """The host's certificate is checked here, since the browser sees only ours."""
    parts, token = urlsplit(request.url), seal.direct.set(True)
    host = http.client.HTTPConnection(parts.netloc, timeout=upstream.TIMEOUT)
    if parts.scheme == "https":
        context = ssl.create_default_context()
        host = http.client.HTTPSConnection(parts.netloc, timeout=upstream.TIMEOUT, context=context)
    headers = {name: to for name, to in request.headers.items() if name not in _REWRITTEN}
    headers["connection"] = "Upgrade" if "upgrade" in headers else "close"
    target = parts.path + (f"?{parts.query}" if parts.query else "")
    try:
        host.request(request.method, target, request.body or None, headers)
    except BaseException:
        host.close()
        raise
    finally:
        seal.direct.reset(token)
    connected: socket.socket = host.sock
    return connected


def _carry(browser: socket.socket, host: socket.socket) -> None:
    """In one thread, since two cannot share a TLS socket. It ends when either side does."""
    with selectors.DefaultSelector() as selector:
        selector.register(browser, selectors.EVENT_READ, (browser, host))
        selector.register(host, selectors.EVENT_READ, (host, browser))
        while True:
            for key, _ in selector.select():
                source, target = key.data
                source.setblocking(False)
                with suppress(ssl.SSLWantReadError):  # Part of a record, or a session ticket.
                    if not (part := source.recv(_CHUNK)):
                        return
                    target.setblocking(True)
                    target.sendall(part)
