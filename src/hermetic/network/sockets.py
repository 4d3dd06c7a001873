"""The seal on Python's own sockets and resolver."""

import _socket
import os
import socket
import sys
from typing import Any

from hermetic.hooks import around
from hermetic.network import places, policy, seal, traps
from hermetic.network.policy import LOOPBACK, PLACEHOLDER, is_loopback, numeric

_INTERNET = (socket.AF_INET, socket.AF_INET6)


def socket_module(_: object) -> None:
    _seal_lookups()
    _seal_sockets()
    if seal.link and not seal.link.policy.kernel:
        sys.addaudithook(_backstop)


def port_number(service: object) -> int | None:
    text = os.fsdecode(service) if isinstance(service, bytes) else str(service)
    return int(text) if text.isdecimal() else places.DEFAULT_PORTS.get(text)


def address_of(host: str | bytes, port: int | None, family: int = 0) -> str:
    """For a client that would resolve a name by itself."""
    __tracebackhide__ = True
    name = os.fsdecode(host)
    name = {"": "0.0.0.0", "<broadcast>": "255.255.255.255"}.get(name, name)
    if found := numeric(name):
        return found
    wanted = socket.AF_INET if name == "localhost" and not family else family
    flags = socket.AI_V4MAPPED if family == socket.AF_INET6 else 0
    answers = _socket.getaddrinfo(name, port, wanted, 0, 0, flags)
    return numeric(str(answers[0][4][0])) or name


def _seal_lookups() -> None:
    @around(_socket, "getaddrinfo", guard=True)
    def _(look_up: Any, host: Any, port: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        flags = args[3] if len(args) > 3 else keywords.get("flags", 0)
        if not isinstance(host, str | bytes) or flags & socket.AI_NUMERICHOST:
            return look_up(host, port, *args, **keywords)
        name = seal.substitute(os.fsdecode(host), port_number(port))
        answers = look_up(name, port, *args, **keywords)
        _learn(name, policy.addresses(answers))
        return answers

    for module in (socket, _socket):

        @around(module, "gethostbyname", guard=True)
        def _(look_up: Any, host: Any) -> Any:
            __tracebackhide__ = True
            address = look_up(name := seal.substitute(os.fsdecode(host), None))
            _learn(name, {address})
            return address

        @around(module, "gethostbyname_ex", guard=True)
        def _(look_up: Any, host: Any) -> Any:
            __tracebackhide__ = True
            given = os.fsdecode(host)
            if (name := seal.substitute(given, None)) != given or numeric(name):
                return given, [], [name]
            answer = look_up(name)
            _learn(name, set(answer[2]))
            return answer

        @around(module, "gethostbyaddr", guard=True)
        def _(look_up: Any, host: Any) -> Any:
            __tracebackhide__ = True
            name = local_name(os.fsdecode(host))
            return (name, [], [numeric(os.fsdecode(host)) or LOOPBACK]) if name else look_up(host)

        @around(module, "getnameinfo", guard=True)
        def _(look_up: Any, address: Any, flags: int) -> Any:
            __tracebackhide__ = True
            if flags & socket.NI_NUMERICHOST or not (name := local_name(address[0])):
                return look_up(address, flags)
            return name, look_up(address, flags & ~socket.NI_NAMEREQD | socket.NI_NUMERICHOST)[1]


def local_name(given: str) -> str | None:
    """Answer a reverse lookup of this machine, which `getfqdn` makes. Check any other."""
    __tracebackhide__ = True
    host = places.host_name(given)
    if is_loopback(host) or seal.is_this_machine(host):
        return "localhost" if is_loopback(host) else host
    seal.check_lookup(host, "PTR")
    return None


def _learn(name: str, found: set[str]) -> None:
    if seal.link and name != "localhost" and not numeric(name):
        seal.link.policy.learn(places.host_name(name), found)


def _peer(sock: socket.socket, address: Any) -> tuple[str, int] | None:
    __tracebackhide__ = True
    if seal.link is None or sock.family not in _INTERNET or not isinstance(address, tuple):
        return None
    if (
        len(address) < 2
        or not isinstance(address[0], str | bytes)
        or not isinstance(address[1], int)
    ):
        return None  # The real call says what is wrong with it.
    return address_of(address[0], address[1], sock.family), address[1]


def _spelt(sock: socket.socket, address: Any, host: str) -> Any:
    """With the name resolved, so that it is not looked up again."""
    if numeric(os.fsdecode(address[0])) or not address[0]:
        return address
    return (
        f"::ffff:{host}" if sock.family == socket.AF_INET6 and ":" not in host else host,
        *address[1:],
    )


def destination(sock: socket.socket, address: Any) -> Any:
    __tracebackhide__ = True
    if (peer := _peer(sock, address)) is None:
        return address
    stream = sock.type == socket.SOCK_STREAM
    local = seal.route(*peer, sock.fileno()) if stream else seal.route_datagrams(*peer)
    return traps.local_address(sock.family, local) if local else _spelt(sock, address, peer[0])


def checked(sock: socket.socket, address: Any, payload: Any) -> Any:
    __tracebackhide__ = True
    if (peer := _peer(sock, address)) is None:
        return address
    if sock.type == socket.SOCK_STREAM:  # TCP Fast Open.
        seal.check_native(*peer)
    else:
        seal.check_datagram(*peer, bytes(memoryview(payload)[:512]))
    return _spelt(sock, address, peer[0])


def _seal_sockets() -> None:
    @around(socket.socket, "connect", guard=True)
    def _(connect: Any, sock: socket.socket, address: Any) -> Any:
        __tracebackhide__ = True
        return connect(sock, destination(sock, address))

    @around(socket.socket, "connect_ex", guard=True)
    def _(connect: Any, sock: socket.socket, address: Any) -> Any:
        __tracebackhide__ = True
        try:
            address = destination(sock, address)
        except socket.gaierror:
            raise
        except OSError as error:
            return error.errno
        return connect(sock, address)

    @around(socket.socket, "sendto", guard=True)
    def _(send: Any, sock: socket.socket, payload: Any, *rest: Any) -> Any:
        __tracebackhide__ = True
        return send(sock, payload, *rest[:-1], *(checked(sock, to, payload) for to in rest[-1:]))

    @around(socket.socket, "sendmsg", guard=True)
    def _(send: Any, sock: socket.socket, buffers: Any, *rest: Any) -> Any:
        __tracebackhide__ = True
        if len(rest) == 3 and rest[2] is not None:
            buffers = list(buffers)
            rest = (*rest[:2], checked(sock, rest[2], b"".join(buffers)))
        return send(sock, buffers, *rest)

    @around(socket.socket, "getpeername")
    def _(ask: Any, sock: socket.socket) -> Any:
        """An app's SSRF screen may look again, once it is connected."""
        peer = ask(sock)
        port = mocked_port(peer)
        return (PLACEHOLDER, port, *peer[2:]) if port else peer


def mocked_port(peer: Any) -> int | None:
    if seal.link and isinstance(peer, tuple) and str(peer[0]).endswith(LOOPBACK):
        for port, local in seal.link.policy.listeners.items():
            if local == peer[1]:
                return int(port)
    return None


def _backstop(event: str, arguments: tuple[Any, ...]) -> None:
    """For callers that kept the real functions. The kernel layer does this job where it is on."""
    __tracebackhide__ = True
    if not event.startswith("socket.") or seal.link is None:
        return
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        sock, address = arguments
        if (peer := _peer(sock, address)) is None:
            return
        if sock.type == socket.SOCK_STREAM:
            seal.check_native(*peer)
        elif event != "socket.connect" and peer[1] != policy.DNS_PORT:
            seal.check_datagram(*peer, b"")
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        name = places.host_name(os.fsdecode(arguments[0] or ""))
        if name not in ("", "localhost") and not numeric(name):
            seal.check_lookup(name, "A")
    elif event == "socket.gethostbyaddr":
        local_name(os.fsdecode(arguments[0]))
