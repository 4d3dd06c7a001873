"""Decide, in a Python process, what becomes of each lookup, connection and datagram."""

import _socket
import atexit
import errno
import os
from contextlib import closing, suppress
from contextvars import ContextVar
from typing import Any, Protocol

from hermetic import callsite, ledger
from hermetic.network import places, traps
from hermetic.network.policy import (
    DNS_PORT,
    LOOPBACK,
    PLACEHOLDER,
    TLS_HELLO,
    Policy,
    is_loopback,
    listed,
    numeric,
)

Attempt = dict[str, Any]

SEALED, OFFLINE = "X_TEST_NETWORK_SEALED", "X_TEST_NETWORK_OFFLINE"
_PATIENCE = 30


class Intent:
    """What the client is about to connect for, which a socket alone does not tell."""

    def __init__(self, method: str = "", url: str = "", *, mail: str | None = None) -> None:
        self.method, self.url = method, url
        self.mail = mail
        """For an SMTP connection, "plain" or "tls"."""
        self.at = callsite.calling_line()
        self.redirected = False
        self.answered_with: BaseException | None = None


class Link(Protocol):
    """The way to the sandbox that this process belongs to."""

    @property
    def policy(self) -> Policy: ...

    def refused(self, attempt: Attempt) -> None: ...

    def passed(self, attempt: Attempt, descriptor: int) -> None: ...

    def certificate(self) -> str | None:
        """That of the authority behind mocked hosts, unless there has been no mock."""


class ChildLink:
    def __init__(self, folder: str) -> None:
        self._policy = Policy(folder)
        self.sealed = self._policy.reload()

    @property
    def policy(self) -> Policy:
        self._policy.reload()
        return self._policy

    def refused(self, attempt: Attempt) -> None:
        ledger.post(self._policy.folder, {"attempt": attempt})

    def passed(self, attempt: Attempt, descriptor: int) -> None:
        pass

    def certificate(self) -> str | None:
        """The sandbox publishes it on seeing a handshake begin, and then hangs up on ours."""
        policy = self.policy
        if policy.authority is None and policy.listeners:
            with closing(_socket.socket()) as knock, suppress(OSError):
                knock.settimeout(_PATIENCE)
                knock.connect((LOOPBACK, min(policy.listeners.values())))
                knock.send(TLS_HELLO)
                knock.shutdown(_socket.SHUT_WR)
                while knock.recv(1024):
                    pass
            policy.reload()
        return policy.authority


link: Link | None = None
intent: ContextVar[Intent | None] = ContextVar("hermetic.intent", default=None)
direct: ContextVar[bool] = ContextVar("hermetic.direct", default=False)
"""Set while we pass a request on to the real host that a mock stands in front of."""
hurry = False
"""Whether the current test has been refused something, so that retrying it is no use."""

_traps = traps.Traps()
last_mocked_name = PLACEHOLDER


def substitute(given: str, port: int | None) -> str:
    """The name or address to hand to the real resolver. Raises gaierror if there is none."""
    global last_mocked_name
    __tracebackhide__ = True
    host = places.host_name(given)
    if link is None or not host or numeric(host):
        return given
    policy, wanted = link.policy, intent.get()
    if listed(policy.databases, host, None):
        return given
    if policy.offline:
        raise _socket.gaierror(_socket.EAI_AGAIN, _refuse({"kind": "dns", "host": host}, policy))
    if host == "localhost":
        return host
    allowed = policy.open or listed(policy.allowed, host, port)
    if not direct.get():
        mocked = policy.mocks(host, port if allowed else None, wanted.url if wanted else None)
        if mocked or (
            wanted and wanted.mail and policy.mail and not listed(policy.allowed, host, port)
        ):
            last_mocked_name = host
            return PLACEHOLDER
        if is_this_machine(host) and not allowed:
            return LOOPBACK
    if policy.may_look_up(host):
        return given
    attempt = {"kind": "dns", "host": host, "port": port, "record": "A"}
    raise _socket.gaierror(_socket.EAI_NONAME, _refuse(attempt, policy))


def check_lookup(host: str, record: str) -> None:
    """For a lookup that no mock can answer."""
    __tracebackhide__ = True
    if link and not link.policy.may_look_up(host):
        attempt = {"kind": "dns", "host": host, "record": record}
        raise _socket.gaierror(_socket.EAI_NONAME, _refuse(attempt, link.policy))


def is_this_machine(host: str) -> bool:
    return host.endswith(".localhost") or host == _socket.gethostname().lower()


def route(address: str, port: int, descriptor: int) -> int | None:
    """The local port to connect to instead, or None to go ahead. Raises if it may not."""
    __tracebackhide__ = True
    if link is None:
        return None
    policy, wanted = link.policy, intent.get()
    if policy.is_database(address, port):
        return None
    if not policy.offline and not direct.get() and (local := _stand_in(policy, address, port)):
        if wanted:
            wanted.redirected = True
        return local
    attempt = {"kind": "tcp", "host": address, "port": port}
    if policy.passes(address, port, "tcp"):
        link.passed(_described(attempt), descriptor)
        return None
    raise _refusal(attempt, policy)


def _stand_in(policy: Policy, address: str, port: int) -> int | None:
    wanted = intent.get()
    if wanted and wanted.mail and policy.mail:
        own = is_loopback(address) and policy.passes(address, port, "tcp")
        if (own and port in places.in_use("tcp")) or (
            policy.allows(address, port) and not policy.open
        ):
            return None
        return policy.mail[wanted.mail == "tls"]
    if address == PLACEHOLDER or policy.mocks(address, port, wanted.url if wanted else None):
        return policy.listeners.get(str(port))
    return None


def check_datagram(address: str, port: int, datagram: bytes) -> None:
    __tracebackhide__ = True
    if link is None or (policy := link.policy).passes(address, port, "udp"):
        return
    attempt = traps.datagram_attempt(address, port, datagram)
    if attempt["kind"] != "dns" or not policy.may_look_up(attempt["host"]):
        raise _refusal(attempt, policy)


def route_datagrams(address: str, port: int) -> int | None:
    """As `route`, for connecting a UDP socket, which is never refused."""
    if link is None or (policy := link.policy).passes(address, port, "udp"):
        return None
    if port == DNS_PORT and policy.needs_a_resolver:
        return None
    return _traps.add(_name(address, policy), port, callsite.calling_line())


def collect() -> None:
    """Report what has been sent on the UDP sockets that `route_datagrams` diverted."""
    if _traps.set and link:
        for attempt, line in _traps.sprung():
            link.refused(attempt | {"at": line, "offline": link.policy.offline})


def check_native(host: str, port: int) -> None:
    """For a client that is about to resolve and connect by itself."""
    __tracebackhide__ = True
    if link is None:
        return
    policy, name = link.policy, places.host_name(host)
    if not reaches(name, port):
        raise _refusal({"kind": "tcp", "host": name, "port": port}, policy)


def reaches(host: str, port: int) -> bool:
    if link is None:
        return True
    policy = link.policy
    if numeric(host) or host == "localhost":
        return policy.passes(numeric(host) or LOOPBACK, port, "tcp")
    return policy.may_look_up(host) and (
        policy.open or listed(policy.allowed + policy.databases, host, port)
    )


def fails_the_test(host: str, port: int) -> bool:
    """Whether an attempt to connect there would."""
    if link is None or link.policy.offline or reaches(host, port):
        return False
    return not listed(link.policy.tolerated, host, port)


def _refusal(attempt: Attempt, policy: Policy) -> OSError:
    named = attempt | {"host": _name(attempt["host"], policy)}
    return OSError(
        errno.ENETUNREACH if policy.offline else errno.ECONNREFUSED, _refuse(named, policy)
    )


def _name(address: str, policy: Policy) -> str:
    return last_mocked_name if address == PLACEHOLDER else [address, *policy.names_of(address)][-1]


def _described(attempt: Attempt) -> Attempt:
    if wanted := intent.get():
        return attempt | {
            "method": wanted.method,
            "url": wanted.url,
            "at": wanted.at,
            "mail": wanted.mail,
        }
    return attempt


def _refuse(attempt: Attempt, policy: Policy) -> str:
    """Report it, and return the words for the client's own error."""
    global hurry
    assert link is not None
    hurry = True
    attempt = _described(attempt) | {"offline": policy.offline}
    link.refused(attempt | {"at": attempt.get("at") or callsite.calling_line()})
    return (
        f"{OFFLINE}: the test is offline" if policy.offline else f"{SEALED}: not mocked or allowed"
    )


def _forked() -> None:
    global link
    _traps.set.clear()
    if link:
        link = ChildLink(link.policy.folder)
        ledger.forward_to(link.policy.folder)


os.register_at_fork(after_in_child=_forked)
atexit.register(collect)
