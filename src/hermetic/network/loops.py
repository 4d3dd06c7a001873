"""The seal on event loops and resolvers that do not go through Python's sockets as we call them."""

import socket
from contextlib import suppress
from typing import Any

from hermetic.hooks import around
from hermetic.network import places, seal, sockets
from hermetic.network.policy import LOOPBACK, numeric


def asyncio(base_events: Any) -> None:
    _seal_lookups(base_events.BaseEventLoop)


def _seal_lookups(loop: Any) -> None:
    """On the caller's own stack, where the app's line is. Only a real lookup is worth a thread."""

    @around(loop, "getaddrinfo")
    async def _(look_up: Any, self: Any, host: Any, port: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if not isinstance(host, str | bytes) or seal.link is None:
            return await look_up(self, host, port, **keywords)
        name = seal.substitute(
            host if isinstance(host, str) else host.decode(), sockets.port_number(port)
        )
        if numeric(name):
            return socket.getaddrinfo(name, port, **keywords)
        return await self.run_in_executor(
            None, _in_context(socket.getaddrinfo, name, port, **keywords)
        )


def _in_context(call: Any, *args: Any, **keywords: Any) -> Any:
    from contextvars import copy_context
    from functools import partial

    return partial(copy_context().run, call, *args, **keywords)


def uvloop(module: Any) -> None:
    _seal_lookups(module.Loop)

    async def resolved(loop: Any, host: Any, port: Any, family: int) -> list[str]:
        __tracebackhide__ = True
        answers = await loop.getaddrinfo(host, port, family=family, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(answer[4][0] for answer in answers))

    @around(module.Loop, "getnameinfo")
    async def _(look_up: Any, self: Any, address: Any, flags: int = 0) -> Any:
        return await self.run_in_executor(None, _in_context(socket.getnameinfo, address, flags))

    @around(module.Loop, "create_connection")
    async def _(
        connect: Any, self: Any, factory: Any, host: Any = None, port: Any = None, **keywords: Any
    ) -> Any:
        __tracebackhide__ = True
        if seal.link is None or host is None or keywords.get("sock") is not None:
            return await connect(self, factory, host, port, **keywords)
        if keywords.get("ssl") and keywords.get("server_hostname") is None:
            keywords["server_hostname"] = host
        number = sockets.port_number(port) or 0
        *others, last = await resolved(self, host, port, keywords.get("family", 0))

        async def attempt(address: str) -> Any:
            __tracebackhide__ = True
            local = seal.route(numeric(address) or address, number, -1)
            to = (LOOPBACK, local) if local else (address, port)
            transport, protocol = await connect(self, factory, *to, **keywords)
            if seal.link and not local:
                dial = {"kind": "tcp", "host": numeric(address), "port": number, "logged": True}
                seal.link.passed(dial, transport.get_extra_info("socket").fileno())
            return transport, protocol

        for address in others:
            with suppress(OSError):
                return await attempt(address)
        return await attempt(last)

    @around(module.Loop, "sock_connect")
    async def _(connect: Any, self: Any, sock: socket.socket, address: Any) -> Any:
        __tracebackhide__ = True
        if sock.family != socket.AF_UNIX and seal.link:
            address = ((await resolved(self, address[0], address[1], sock.family))[0], *address[1:])
        return await connect(self, sock, address)

    @around(module.Loop, "create_datagram_endpoint")
    async def _(
        create: Any,
        self: Any,
        factory: Any,
        local_addr: Any = None,
        remote_addr: Any = None,
        **keywords: Any,
    ) -> Any:
        __tracebackhide__ = True
        if isinstance(remote_addr, tuple) and seal.link:
            host, port = remote_addr[:2]
            address = (await resolved(self, host, port, keywords.get("family", 0)))[0]
            local = seal.route_datagrams(numeric(address) or address, port)
            remote_addr = (LOOPBACK, local) if local else (address, port)
        elif seal.link:
            _, guard = await create(
                self, lambda: _Guard(factory()), local_addr, remote_addr, **keywords
            )
            return guard.transport, guard.protocol
        return await create(self, factory, local_addr, remote_addr, **keywords)


class _Guard:
    """Stands between a datagram protocol and uvloop's transport, whose methods are native."""

    def __init__(self, protocol: Any) -> None:
        self.protocol, self.transport = protocol, _Transport(protocol)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.protocol, name)

    def connection_made(self, transport: Any) -> None:
        self.transport.real = transport
        self.protocol.connection_made(self.transport)


class _Transport:
    real: Any = None

    def __init__(self, protocol: Any) -> None:
        self._protocol = protocol

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def sendto(self, data: Any, addr: Any = None) -> None:
        try:
            addr = sockets.checked(self.real.get_extra_info("socket"), addr, data)
        except OSError as error:
            self._protocol.error_received(error)
        else:
            self.real.sendto(data, addr)


def aiodns(module: Any) -> None:
    """c-ares is given an address, which it answers without asking anyone."""

    def seal_method(name: str) -> None:
        @around(module.DNSResolver, name)
        def _(look_up: Any, self: Any, host: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            try:
                if name in ("getaddrinfo", "gethostbyname"):
                    host = sockets.address_of(host, keywords.get("port"))
                elif name in ("getnameinfo", "gethostbyaddr"):
                    address = host if isinstance(host, str) else host[0]
                    if not (args and args[0] & socket.NI_NUMERICHOST):
                        sockets.local_name(address)
                else:
                    seal.check_lookup(places.host_name(host), str(args[0] if args else "other"))
            except socket.gaierror as error:
                failed = self.loop.create_future()
                failed.set_exception(
                    module.error.DNSError(module.error.ARES_ENOTFOUND, error.strerror)
                )
                return failed
            return look_up(self, host, *args, **keywords)

    for name in (
        "getaddrinfo",
        "gethostbyname",
        "getnameinfo",
        "gethostbyaddr",
        "query",
        "query_dns",
    ):
        if hasattr(module.DNSResolver, name):
            seal_method(name)
