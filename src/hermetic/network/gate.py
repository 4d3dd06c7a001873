"""A sandbox's side of the seal: what each scope has mocked and allowed, and what it has sent."""

import _socket
import inspect
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from hermetic import callsite, ledger
from hermetic.errors import HermeticError
from hermetic.network import attempts, clients, mocks, places, seal
from hermetic.network.inbox import Inbox
from hermetic.network.messages import Request, Response, header_map
from hermetic.network.mocks import Answer, Mock
from hermetic.network.policy import Place, Policy, is_loopback, listed
from hermetic.network.seal import Attempt, Intent
from hermetic.scope import Scope
from hermetic.system import real

if TYPE_CHECKING:
    import socket

    from hermetic.network.authority import Authority
    from hermetic.network.server import MockServer

_MOST_TRACKED = 512
_OF_THE_NETWORK = (ConnectionError, TimeoutError, _socket.gaierror)


@dataclass
class Holdings:
    """All that one scope has done at the gate."""

    mocks: list[Mock] = field(default_factory=list)
    allowed: list[Place] = field(default_factory=list)
    played: Counter[Mock] = field(default_factory=Counter)
    requests: list[Request] = field(default_factory=list)
    state: str | None = None
    recording: bool = False
    doubles: dict[object, Any] = field(default_factory=dict)
    """What each double keeps for as long as the scope lasts."""


class Gate:
    def __init__(self, policy: Policy, run: Scope) -> None:
        self.policy = policy
        self.state = "online"
        self.flush: Callable[[], object] = lambda: None
        """Has the supervisor post whatever it has yet to."""
        self.lines: list[str | None] = []
        """Where the main thread was when the supervisor refused something."""
        self.on_update: list[Callable[[], None]] = []
        """Called once the policy has been brought up to date."""
        self._configured = list(policy.allowed)
        self.scope = run
        self._held: dict[Scope, Holdings] = {}
        self._mocks: list[Mock] = []
        self._sockets: list[tuple[int, int, str, int]] = []
        self._authority: Authority | None = None
        self._inbox = Inbox(policy.folder)
        self.lock = threading.RLock()

    # Scopes

    @property
    def here(self) -> Holdings:
        with self.lock:
            if self.scope not in self._held:
                self._held[self.scope] = Holdings()
            return self._held[self.scope]

    def visible(self) -> list[Holdings]:
        """The current scope's, after those of the test and blocks that it lies within."""
        narrow = self.scope.width == "block"
        with self.lock:
            return [
                held
                for scope, held in self._held.items()
                if scope is self.scope or (narrow and scope.width in ("test", "block"))
            ]

    def turn_to(self, scope: Scope) -> None:
        self.scope, seal.hurry = scope, False

    def forget(self, scope: Scope) -> None:
        with self.lock:
            held = self._held.pop(scope, None)
            if held and (held.mocks or held.allowed or held.state):
                self.update()

    def update(self) -> None:
        """Bring the policy up to what the living scopes hold."""
        with self.lock:
            widest_first = sorted(self._held, key=lambda scope: -scope.rank)
            living, policy = [self._held[scope] for scope in widest_first], self.policy
            self._mocks = [mock for held in living for mock in held.mocks][::-1]
            self.state = ["online", *(held.state for held in living if held.state)][-1]
            policy.offline = self.state != "online"
            policy.recording = any(held.recording for held in living)
            policy.allowed = self._configured + [place for held in living for place in held.allowed]
            policy.mocked = list({place for mock in self._mocks for place in mock.places})
            patterns = {mock.pattern for mock in self._mocks if mock.pattern}
            policy.mocked_patterns = [(each.pattern, each.flags) for each in patterns]
            for port in {port for mock in self._mocks for port in mock.ports}:
                if str(port) not in policy.listeners:
                    from hermetic.network.listening import listen

                    policy.listeners = policy.listeners | {str(port): listen(self._serve, port)}
            if policy.offline:
                self.certificate()  # A child could not ask for it.
            policy.publish()
            self._cut_sockets()
            if policy.offline and policy.listeners:
                self._server.cut(abruptly=self.state == "dropped")
        for listener in self.on_update:
            listener()

    @property
    def authority(self) -> "Authority":
        """It takes 50 ms to load, and ready answers need none."""
        from hermetic.network.authority import Authority

        with self.lock:
            if self._authority is None:
                self._authority = Authority()
                self.policy.authority = self._authority.certificate
                self.policy.publish()
            return self._authority

    def certificate(self) -> str | None:
        policy = self.policy
        return policy.authority or (self.authority.certificate if policy.listeners else None)

    def _serve(self, connection: "socket.socket", port: int) -> None:
        with self.lock:  # Two first connections must not make two servers.
            server = self._server
        server.serve(connection, port)

    @cached_property
    def _server(self) -> "MockServer":
        from hermetic.network.server import MockServer

        def not_http(port: int) -> None:
            note = ": mocks answer HTTP alone"
            self.refused({"kind": "tcp", "host": seal.last_mocked_name, "port": port, "note": note})

        return MockServer(self.answer, not_http, lambda: self.authority.context, self.failed)

    # What the seal tells us

    def refused(self, attempt: Attempt, request: Request | None = None) -> None:
        if "host" in attempt:
            method = attempt.get("method") or attempt["kind"].upper()
            request = request or Request(method, attempts.address(attempt))
            request.outcome = "refused"
            self.here.requests.append(request)
            if attempt.get("offline") or listed(
                self.policy.tolerated, attempt["host"], attempt.get("port")
            ):
                return
        ledger.record(attempts.error(attempt, recording=self.policy.recording))

    def passed(self, attempt: Attempt, descriptor: int) -> None:
        host, port = attempt["host"], attempt["port"]
        if not attempt.get("logged") and not seal.direct.get():
            self.here.requests.append(
                Request(
                    attempt.get("method") or "TCP", attempts.address(attempt), outcome="allowed"
                )
            )
        if descriptor >= 0:
            with self.lock:
                if len(self._sockets) >= _MOST_TRACKED:
                    self._sockets = [each for each in self._sockets if _inode(each[0]) == each[1]]
                self._sockets.append((descriptor, _inode(descriptor), host, port))

    def _cut_sockets(self) -> None:
        """A pool would go on using a connection after the scope that allowed it has ended."""
        kept = []
        for descriptor, inode, host, port in self._sockets:
            if _inode(descriptor) != inode:
                continue
            if self.policy.passes(host, port, "tcp") and not listed(self.policy.mocked, host, port):
                kept.append((descriptor, inode, host, port))
                continue
            with suppress(OSError):
                connection = _socket.socket(fileno=descriptor)
                try:
                    connection.shutdown(_socket.SHUT_RDWR)
                finally:
                    connection.detach()
        self._sockets = kept

    def collect(self) -> None:
        seal.collect()
        for message in self._inbox.messages():
            if "finding" in message:
                ledger.record(HermeticError(**message["finding"]))
            elif attempt := message.get("attempt"):
                self.refused(
                    attempt | {"at": attempt.get("at") or next(filter(None, self.lines), None)}
                )
            else:
                self.flush()
        self.lines.clear()

    def note_line(self, *_: object) -> None:
        self.lines.append(callsite.calling_line())

    # Answering

    def _played(self, mock: Mock) -> int:
        """By living scopes, so each test finds a fixture's mock at the same answer."""
        return sum(held.played[mock] for held in self._held.values() if mock in held.played)

    def _next(self, mock: Mock) -> Answer:
        return mock.answers[min(self._played(mock), len(mock.answers) - 1)]

    def _take(self, mock: Mock, request: Request) -> Answer:
        answer, here = self._next(mock), self.here
        here.played[mock] += 1
        mock.uses += 1
        here.requests.append(request)
        return answer

    def mock_for(self, request: Request) -> Mock | None:
        with self.lock:
            return next((mock for mock in self._mocks if mock.matches(request)), None)

    def shortcut(self, method: str, url: str, details: Callable[[], Any]) -> Any:
        if not self._mocks or self.policy.offline or seal.link is not self:
            return None
        raw, body = details()
        request = Request(method, url, header_map(raw), body)
        if request.headers.get("host") != url.split("/", 3)[2]:
            return None  # Pinned to an address. The server goes by the Host header.
        with self.lock:
            mock = self.mock_for(request)
            answer = mock and self._next(mock)
            if not (mock and isinstance(answer, Response) and answer.stream is None):
                return None
            self._take(mock, request)
        return answer.on_the_wire(method)

    def answer(self, request: Request) -> Response | None:
        """None where the connection is to be cut."""
        with self.lock:
            mock = self.mock_for(request)
            answer = self._take(mock, request) if mock and not self.policy.offline else None
        try:
            if answer is None:
                return self._unmatched(request)
            return self._resolve(answer, request)
        except BaseException as error:  # pytest.fail's is one.
            self.failed(request, error)
            return None

    def _resolve(self, answer: Any, request: Request) -> Response | None:
        if callable(answer) and not isinstance(answer, type):
            answer = answer(request)
        if inspect.iscoroutine(answer):
            import asyncio

            answer = asyncio.run(answer)
        if isinstance(answer, type) and issubclass(answer, BaseException):
            answer = answer()
        if isinstance(answer, BaseException):
            self._raise_in_client(request, answer)
            return None
        if not isinstance(answer, Response):
            raise TypeError(f"it returned a {type(answer).__name__}, and not a hermetic.Response")
        return answer

    def failed(self, request: Request, error: BaseException) -> None:
        """A function may raise a network's errors to play them. Any other is the test's own."""
        if isinstance(error, _OF_THE_NETWORK) or type(error).__module__ == "ssl":
            self._raise_in_client(request, error)
        elif isinstance(error, HermeticError):
            ledger.record(error)
        else:
            cause = f"the mock for {request!r} raised {type(error).__name__}: {error}"
            fix = "correct the request or the function; to play a failure, return the exception"
            ledger.record(
                HermeticError("X_TEST_MOCK_FAILED", cause, fix, at=callsite.raising_line(error))
            )

    def _raise_in_client(self, request: Request, error: BaseException) -> None:
        seal.hurry = True
        if wanted := _intent(request):
            wanted.answered_with = error

    def _unmatched(self, request: Request) -> Response | None:
        parts = urlsplit(request.url)
        host = places.host_name(parts.hostname or "")
        port = parts.port or places.DEFAULT_PORTS.get(parts.scheme, 80)
        allowed = self.policy.open or listed(self.policy.allowed, host, port)
        if not self.policy.offline and (
            allowed or (is_loopback(host) and port in self.own_ports())
        ):
            from hermetic.network import upstream

            request.outcome = "allowed"
            self.here.requests.append(request)
            return upstream.forward(request)
        seal.hurry, wanted = True, _intent(request)
        near = mocks.nearest(self._mocks, request)
        attempt = {"kind": "http", "host": host, "port": port, "offline": self.policy.offline}
        attempt |= {"method": request.method, "url": request.url, "at": wanted and wanted.at}
        self.refused(
            attempt | {"note": f"\nThe nearest mock: {near.why_not(request)}" if near else ""},
            request,
        )
        return None

    def own_ports(self) -> set[int]:
        return set(places.in_use("tcp")) - set(self.policy.foreign["tcp"])

    def close(self) -> None:
        self._inbox.close()


def _intent(request: Request) -> Intent | None:
    """The call in this process that sent it. aiohttp's URL is from before any parameters."""
    waiting = [w for w in list(clients.in_flight.values()) if w.method == request.method]
    wanted = mocks.normalised(request.url)
    same = [w for w in waiting if w.answered_with is None and mocks.normalised(w.url) == wanted]
    return next(iter(same), waiting[0] if len(waiting) == 1 else None)


def _inode(descriptor: int) -> int:
    try:
        return real.fstat(descriptor).st_ino
    except OSError:
        return -1
