"""A port in front of a server that rewrites each statement's time keywords on its way there.

Migrations go through it, since psql and tools in other languages use no driver that we can patch.
"""

import asyncio
import ssl
import struct
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from hermetic.postgres import connection, keywords
from hermetic.postgres.address import Address
from hermetic.postgres.server import LOOPBACK

_TLS_REQUEST, _GSS_REQUEST = (struct.pack("!ii", 8, code) for code in (80877103, 80877104))
_BOUND_TO_TLS = b"SCRAM-SHA-256-PLUS\0"


@contextmanager
def in_front_of(server: Address, at: int | None) -> Iterator[Address]:
    """`at` is the instant that the clock is frozen at, if it is."""

    def statement(kind: bytes, body: bytes) -> bytes:
        if kind not in (b"Q", b"P"):
            return body
        start = body.index(b"\0") + 1 if kind == b"P" else 0
        end = body.index(b"\0", start)
        return body[:start] + keywords.follow(body[start:end], migrating_at=at) + body[end:]

    async def serve(client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.CancelledError), _closing(to_client):
            while (hello := await _packet(client)) in (_TLS_REQUEST, _GSS_REQUEST):
                to_client.write(b"N")
            answers, to_server = await _connect(server)
            with _closing(to_server):
                to_server.write(hello)
                await _either(_pour(client, to_server, statement), _answer(answers, to_client))

    async def listen() -> None:
        async with await asyncio.start_server(serve, LOOPBACK, 0) as listener:
            ports.append(listener.sockets[0].getsockname()[1])
            ready.set()
            await done.wait()
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()

    ports: list[int] = []
    ready, done = threading.Event(), asyncio.Event()
    loop = asyncio.SelectorEventLoop()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            try:
                runner.run(listen())
            finally:
                ready.set()

    (thread := threading.Thread(target=run, name="hermetic-rewriter", daemon=True)).start()
    ready.wait()
    try:
        yield replace(server, host=LOOPBACK, port=ports[0], tls=())
    finally:
        loop.call_soon_threadsafe(done.set)
        thread.join()


@contextmanager
def _closing(writer: asyncio.StreamWriter) -> Iterator[None]:
    try:
        yield
    finally:
        writer.close()


async def _either(*work: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(part) for part in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _connect(server: Address) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    reader, writer = await asyncio.open_connection(sock=connection.dial(server))
    if (context := connection.tls(server)) is not False:
        writer.write(_TLS_REQUEST)
        if await reader.readexactly(1) == b"S":
            if not isinstance(context, ssl.SSLContext):  # sslmode=prefer checks no certificate.
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            await writer.start_tls(context, server_hostname=server.host)
        elif context:
            writer.close()
            raise ConnectionRefusedError
    return reader, writer


async def _packet(reader: asyncio.StreamReader) -> bytes:
    size = await reader.readexactly(4)
    return size + await reader.readexactly(int.from_bytes(size) - 4)


async def _pass_one(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    edit: Callable[[bytes, bytes], bytes],
) -> None:
    kind = await reader.readexactly(1)
    body = edit(kind, (await _packet(reader))[4:])
    writer.write(kind + struct.pack("!i", len(body) + 4) + body)
    await writer.drain()


async def _pour(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    edit: Callable[[bytes, bytes], bytes],
) -> None:
    while True:
        await _pass_one(reader, writer, edit)


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """A client that has no TLS refuses a server whose first message offers to bind to it."""
    await _pass_one(reader, writer, lambda _, body: body.replace(_BOUND_TO_TLS, b""))
    while chunk := await reader.read(1 << 16):
        writer.write(chunk)
        await writer.drain()
