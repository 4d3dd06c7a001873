"""One connection from the browser to a local server, and what is added to it on the way."""

import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from io import BufferedReader
from itertools import count
from typing import cast
from zlib import crc32

_CHUNK, _LONGEST_LINE = 1 << 16, 1 << 20
_WORKERS = (b"worker", b"sharedworker", b"serviceworker")
_BLANK = rb"(?>\s|//[^\n]*+|/\*(?>[^*]|\*(?!/))*+\*/)*+"
_STRICT = re.compile(_BLANK + rb"""["']use strict["'];?""")
_IMPORTS = re.compile(rb"""(?:%s)?%s(?:import\b(?!\s*\()|export\b)""" % (_STRICT.pattern, _BLANK))
_PRELUDE = b"/.hermetic/clock-%08x.js"
_BOM = b"\xef\xbb\xbf"


@dataclass
class Additions:
    now: Callable[[], float]
    """The test's clock, in seconds."""
    prelude: Callable[[], str]
    """What a worker runs before its own script."""
    headers: dict[str, dict[str, str]] = field(default_factory=dict)
    """By host and port. A header that the page sends itself stays as it is."""
    documents: Iterator[int] = field(default_factory=lambda: count(1))
    installed: dict[bytes, str] = field(default_factory=dict)
    """A service worker keeps its first prelude, or each move of the clock would be an update."""
    modules: dict[bytes, bytes] = field(default_factory=dict)
    """Preludes by their paths. A module's imports run before it does, so it imports its own."""


class Tunnel:
    """The browser sends no request before the last is answered, so the next bytes are a head."""

    def __init__(self, browser: socket.socket, server: socket.socket, additions: Additions) -> None:
        self._browser, self._server, self._additions = browser, server, additions
        self._asked: tuple[bytes, bytes] | None = None

    def carry_requests(self) -> None:
        with self._until_closed(self._browser) as incoming:
            while incoming.peek(1)[:1].isalpha():
                first, fields = _head(incoming)
                if module := self._additions.modules.get(first.split()[1]):
                    self._browser.sendall(module)
                    continue
                sent = {name.lower(): content for name, content in fields}
                kind = sent.get(b"sec-fetch-dest", b"")
                if kind in _WORKERS:
                    fields = _without(fields, b"accept-encoding")
                added = self._additions.headers.get(sent.get(b"host", b"").decode("latin-1"), {})
                fields += [
                    (name.encode(), content.encode("latin-1"))
                    for name, content in added.items()
                    if name.lower().encode() not in sent
                ]
                self._asked = kind, first
                self._server.sendall(_joined(first, fields))
                if b"upgrade" in sent or b"transfer-encoding" in sent:
                    break
                left = int(sent.get(b"content-length", 0))
                while left and (part := incoming.read1(min(left, _CHUNK))):
                    self._server.sendall(part)
                    left -= len(part)
            while part := incoming.read1(_CHUNK):
                self._server.sendall(part)

    def carry_answers(self) -> None:
        with self._until_closed(self._server) as incoming:
            while incoming.peek(1):
                asked, self._asked = self._asked, None
                if asked and incoming.peek(1).startswith(b"HTTP/"):
                    self._browser.sendall(self._answer(incoming, *asked))
                else:
                    self._browser.sendall(incoming.read1(_CHUNK))

    def _answer(self, incoming: BufferedReader, kind: bytes, request: bytes) -> bytes:
        first, fields = _head(incoming)
        # The browser reads a cookie's Expires against this.
        date = formatdate(self._additions.now(), usegmt=True).encode()
        fields = [*_without(fields, b"date"), (b"Date", date)]
        if kind == b"document":  # Its number picks the page's stream of random values.
            fields.append((b"Server-Timing", b"hermetic;desc=%d" % next(self._additions.documents)))
        sent = {name.lower(): content for name, content in fields}
        if kind not in _WORKERS or first.split()[1] != b"200" or b"content-encoding" in sent:
            return _joined(first, fields)
        prelude = self._additions.prelude()
        if kind == b"serviceworker":
            prelude = self._additions.installed.setdefault(request, prelude)
        script = _body(incoming, sent).removeprefix(_BOM)
        script = self._before(script, prelude.encode()) + script
        fields = _without(fields, b"content-length", b"transfer-encoding")
        return _joined(first, [*fields, (b"Content-Length", b"%d" % len(script))]) + script

    def _before(self, script: bytes, prelude: bytes) -> bytes:
        if not _IMPORTS.match(script):
            return b'"use strict";' * bool(_STRICT.match(script)) + prelude + b";"
        path = _PRELUDE % crc32(prelude)
        fields = [
            (b"Content-Type", b"text/javascript"),
            (b"Content-Length", b"%d" % len(prelude)),
            (b"Cache-Control", b"max-age=31536000, immutable"),
        ]
        self._additions.modules[path] = _joined(b"HTTP/1.1 200 OK\r\n", fields) + prelude
        return b'import "%s";' % path

    @contextmanager
    def _until_closed(self, source: socket.socket) -> Iterator[BufferedReader]:
        with (
            suppress(OSError, ValueError, LookupError),
            cast("BufferedReader", source.makefile("rb", _CHUNK)) as incoming,
        ):
            yield incoming
        for end in (self._browser, self._server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


_Fields = list[tuple[bytes, bytes]]


def _head(incoming: BufferedReader) -> tuple[bytes, _Fields]:
    first, fields = incoming.readline(_LONGEST_LINE), []
    while line := incoming.readline(_LONGEST_LINE).strip():
        name, _, content = line.partition(b":")
        fields.append((name, content.strip()))
    return first, fields


def _body(incoming: BufferedReader, fields: dict[bytes, bytes]) -> bytes:
    if b"transfer-encoding" not in fields:
        return incoming.read(int(fields.get(b"content-length", -1)))
    parts = []
    while size := int(incoming.readline().partition(b";")[0], 16):
        parts.append(incoming.read(size + 2)[:size])
    while incoming.readline().strip():
        pass
    return b"".join(parts)


def _without(fields: _Fields, *names: bytes) -> _Fields:
    return [pair for pair in fields if pair[0].lower() not in names]


def _joined(first: bytes, fields: _Fields) -> bytes:
    return first + b"".join(b"%s: %s\r\n" % pair for pair in fields) + b"\r\n"
