"""A browser context's only way out: a SOCKS server that leads to the run's own servers or to mocks."""

import _socket
import socket
from collections.abc import Callable
from contextlib import suppress
from email.utils import formatdate

from hermetic.browser.passage import Passage
from hermetic.browser.tunnel import Additions, Tunnel
from hermetic.network import places, seal
from hermetic.network.gate import Gate
from hermetic.network.listening import Socket, accepted, in_background
from hermetic.network.messages import Request, Response
from hermetic.network.policy import LOOPBACK, TLS_HELLO, is_loopback, listed
from hermetic.network.server import RESET_ON_CLOSE

_NO_PASSWORD, _GRANTED, _REFUSED = b"\5\0", b"\5\0\0\1" + bytes(6), b"\5\5\0\1" + bytes(6)
_NAME, _FAMILIES = 3, {1: (socket.AF_INET, 4), 4: (socket.AF_INET6, 16)}
_FROM_A_PAGE = b"\x08http/1.1"  # Among the protocols that it offers. `page.request` offers none.
# No page can send these together: they mark what the browser asks of its maker, as for autofill.
_BROWSERS_OWN = {"sec-fetch-site": "none", "sec-fetch-mode": "no-cors", "sec-fetch-dest": "empty"}


class Relay:
    def __init__(self, gate: Gate, additions: Additions, ask_driver: Callable[[], None]) -> None:
        """`ask_driver` makes a round trip to Playwright's driver."""
        self._gate, self._additions, self._ask_driver = gate, additions, ask_driver
        self._mocks = Passage(gate, self._answer)
        self._open: set[socket.socket] = set()
        self._closed = False
        self._listener = Socket()
        self._listener.bind((LOOPBACK, 0))
        self._listener.listen(128)
        self.url = f"socks5://{LOOPBACK}:{self._listener.getsockname()[1]}"
        in_background(self._accept)

    def cut(self) -> None:
        self._mocks.cut(abruptly=True)
        for connection in list(self._open):
            with suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """From now on nothing that the context sends reaches the app, or is charged to a test."""
        self._closed = True
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                in_background(self._serve, accepted(self._listener))

    def _serve(self, browser: socket.socket) -> None:
        self._open.add(browser)
        with browser, suppress(OSError, LookupError, ValueError):
            browser.setblocking(True)
            browser.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            host, port = _destination(browser)
            policy = self._gate.policy
            local = is_loopback(host) or host.endswith(".localhost")
            if self._closed or (local and policy.offline):
                browser.sendall(_REFUSED)
            elif (
                local
                and policy.passes(LOOPBACK, port, "tcp")
                and not listed(policy.mocked, host, port)
            ):
                self._join(browser, host if is_loopback(host) else LOOPBACK, port)
            else:
                browser.sendall(_GRANTED)
                first = browser.recv(1 << 12, socket.MSG_PEEK)
                if first.startswith(TLS_HELLO) and _FROM_A_PAGE not in first:
                    # Later in the turn of its loop that sent this hello, Node drops a socket that
                    # has bytes to read (Agent.hasPendingRead). So ours wait for its next turn.
                    self._ask_driver()
                self._mocks.serve(browser, port)
        self._open.discard(browser)

    def _join(self, browser: socket.socket, host: str, port: int) -> None:
        seal.direct.set(True)  # The app is not among the test's `network.requests`.
        with Socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as server:
            if _socket.socket.connect_ex(server, (host, port)):
                browser.sendall(_REFUSED)
                return
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            browser.sendall(_GRANTED)
            tunnel = Tunnel(browser, server, self._additions)
            answers = in_background(tunnel.carry_answers)
            tunnel.carry_requests()
            answers.join()

    def _answer(self, request: Request) -> Response | None:
        if self._closed or _BROWSERS_OWN.items() <= request.headers.items():
            return None
        if (answer := self._mocks.passing(request) or self._gate.answer(request)) is None:
            return None
        # The browser reads a cookie's Expires against the answer's Date.
        names = {name.lower() for name, _ in answer.headers}
        if "set-cookie" in names and "date" not in names and answer.stream is None:
            dated = [*answer.headers, ("Date", formatdate(self._additions.now(), usegmt=True))]
            return Response(answer.status, body=answer.body, headers=dated)
        return answer


def _destination(browser: socket.socket) -> tuple[str, int]:
    def take(count: int) -> bytes:
        return browser.recv(count, socket.MSG_WAITALL)

    take(take(2)[1])
    browser.sendall(_NO_PASSWORD)
    if (kind := take(4)[3]) == _NAME:
        host = take(take(1)[0]).decode()
    else:
        family, size = _FAMILIES[kind]
        host = socket.inet_ntop(family, take(size))
    return places.host_name(host), int.from_bytes(take(2))
