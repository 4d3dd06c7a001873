"""The local server that every mocked host leads to. It speaks HTTP/1.1, with or without TLS."""

import _socket
import socket
import struct
from collections.abc import AsyncIterable, Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import h11

from hermetic.network import places
from hermetic.network.messages import Request, Response, header_map
from hermetic.network.policy import PLACEHOLDER, TLS_HELLO

if TYPE_CHECKING:
    import ssl

LARGEST_BODY = 1 << 30

RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class MockServer:
    def __init__(
        self,
        answer: Callable[[Request], Response | None],
        not_http: Callable[[int], None],
        tls: "Callable[[], ssl.SSLContext]",
        failed: Callable[[Request, BaseException], None],
    ) -> None:
        """Where `answer` returns None, the connection is reset."""
        self._answer, self._not_http, self._tls, self._failed = answer, not_http, tls, failed
        self._connections: set[socket.socket] = set()

    def cut(self, *, abruptly: bool) -> None:
        for connection in list(self._connections):
            with suppress(OSError):
                if abruptly:
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
                _socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def serve(self, connection: socket.socket, port: int) -> None:
        self._connections.add(connection)
        try:
            connection.setblocking(True)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            secure = connection.recv(1, socket.MSG_PEEK) == TLS_HELLO
            if secure:
                self._connections.discard(connection)
                connection = self._tls().wrap_socket(connection, server_side=True)
                self._connections.add(connection)
            self._converse(connection, "https" if secure else "http", port)
        except h11.RemoteProtocolError as error:
            if "peer closed" not in str(error) and "unexpectedly closed" not in str(error):
                self._not_http(port)
        except OSError:
            pass  # The client has gone.
        finally:
            self._connections.discard(connection)
            connection.close()

    def _converse(self, connection: socket.socket, scheme: str, port: int) -> None:
        http = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
        while request := _read(connection, http, scheme, port):
            response = self._answer(request)
            if response is None or not self._write(connection, http, request, response):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
                return
            if http.our_state is not h11.DONE or http.their_state is not h11.DONE:
                return
            http.start_next_cycle()

    def _write(
        self, connection: socket.socket, http: h11.Connection, request: Request, response: Response
    ) -> bool:
        status, reason, headers, body = response.on_the_wire(request.method)
        head = http.send(h11.Response(status_code=status, reason=reason, headers=headers))
        if response.stream is not None and request.method != "HEAD" and status not in (204, 304):
            connection.sendall(head)
            head, chunks = b"", _each(response)
            while True:
                try:
                    chunk = next(chunks, None)
                except BaseException as error:
                    self._failed(request, error)
                    return False
                if chunk is None:
                    break
                connection.sendall(http.send(h11.Data(chunk)))
        data = http.send(h11.Data(body)) if body else b""
        connection.sendall(head + data + http.send(h11.EndOfMessage()))
        return True


def _read(
    connection: socket.socket, http: h11.Connection, scheme: str, port: int
) -> Request | None:
    head: Any = None
    body = bytearray()
    while not isinstance(event := http.next_event(), h11.EndOfMessage):
        if event is h11.NEED_DATA:
            if http.they_are_waiting_for_100_continue:
                connection.sendall(
                    http.send(h11.InformationalResponse(status_code=100, headers=[]))
                )
            received = connection.recv(1 << 16)
            if (
                head is None
                and received
                and not http.trailing_data[0]
                and not received[:1].isalpha()
            ):
                raise h11.RemoteProtocolError("this is another protocol")
            http.receive_data(received)
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data) and len(body) <= LARGEST_BODY:
            body += event.data
        else:
            return None
    headers = header_map(head.headers)
    host = headers.get("host", PLACEHOLDER)
    if not host.rpartition(":")[2].isdecimal() or host.isdecimal():
        host += "" if port == places.DEFAULT_PORTS[scheme] else f":{port}"
    target = head.target.decode("latin-1")
    url = f"{scheme}://{host}{target}" if target.startswith("/") else target
    return Request(head.method.decode(), url, headers, bytes(body))


def _each(response: Response) -> Iterator[bytes]:
    chunks = response.take_stream()
    for chunk in _from_async(chunks) if isinstance(chunks, AsyncIterable) else chunks:
        if chunk:
            yield chunk.encode() if isinstance(chunk, str) else bytes(memoryview(chunk))


def _from_async(chunks: AsyncIterable[bytes | str]) -> Iterator[bytes | str]:
    import asyncio

    iterator = aiter(chunks)

    async def following() -> bytes | str | None:
        return await anext(iterator, None)

    with asyncio.Runner() as runner:
        while (chunk := runner.run(following())) is not None:
            yield chunk
