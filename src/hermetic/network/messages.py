"""A request as a mock sees it, and an answer as a test writes it."""

import json as json_module
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from hermetic import redact
from hermetic.errors import HermeticError

Chunks = Iterable[bytes | str] | AsyncIterable[bytes | str]

_NOTHING: Any = object()
_HEADER = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+: [\t\x20-\x7e\x80-\xff]*")
_FRAMING = ("content-length", "transfer-encoding")
_REASONS = {status.value: status.phrase.encode() for status in HTTPStatus}


@dataclass(repr=False)
class Request:
    """An entry of the request log. Its fields are as they were sent; only its repr is masked."""

    method: str
    """For a bare connection, datagram or lookup: "TCP", "UDP" or "DNS"."""
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    """By lower-case name."""
    body: bytes = b""
    outcome: str = "mocked"
    """Or "refused", or "allowed". Of those two, headers and body are known only at a mocked host."""

    def __repr__(self) -> str:
        return f"<Request {self.method} {redact.url(self.url)}, {self.outcome}>"

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query, keep_blank_values=True))

    def json(self) -> Any:
        return json_module.loads(self.body)


def header_map(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for key, content in raw:
        name, text = key.decode("latin-1").lower(), content.decode("latin-1")
        headers[name] = f"{headers[name]}, {text}" if name in headers else text
    return headers


class Response:
    """An answer with at most one of `json`, `text`, `body` (bytes) and `stream` (chunks)."""

    def __init__(
        self,
        status: int = 200,
        *,
        json: Any = _NOTHING,
        text: str | None = None,
        body: bytes | None = None,
        stream: Chunks | None = None,
        headers: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    ) -> None:
        __tracebackhide__ = True
        if not isinstance(status, int) or not 200 <= status <= 999:
            raise _invalid(f"its status must be a number from 200 to 999, not {status!r:.40}")
        if (json is not _NOTHING) + sum(part is not None for part in (text, body, stream)) > 1:
            raise _invalid("it takes only one of json, text, body and stream")
        if not (isinstance(text, str | None) and isinstance(body, bytes | None)):
            raise _invalid("its text must be a str, and its body bytes")
        if isinstance(stream, str | bytes) or not isinstance(
            stream, Iterable | AsyncIterable | None
        ):
            raise _invalid("its stream must be an iterable of chunks")
        self.status, self.stream, self.body = int(status), stream, body or b""
        self._spent, kind = False, None
        if json is not _NOTHING:
            try:
                self.body, kind = json_module.dumps(json).encode(), "application/json"
            except (TypeError, ValueError) as error:
                raise _invalid(f"its json cannot be written: {error}") from None
        elif text is not None:
            self.body, kind = text.encode(errors="replace"), "text/plain; charset=utf-8"
        pairs = headers.items() if isinstance(headers, Mapping) else headers
        self.headers = [(str(name), str(content).strip()) for name, content in pairs]
        for name, content in self.headers:
            if not _HEADER.fullmatch(f"{name}: {content}"):
                raise _invalid(f"its header {name!r:.80} holds a character that HTTP forbids")
        if kind and not any(name.lower() == "content-type" for name, _ in self.headers):
            self.headers.append(("Content-Type", kind))

    def __repr__(self) -> str:
        return f"<Response {self.status}>"

    def take_stream(self) -> Chunks:
        if self._spent:
            fix = "make it anew for each request: lambda request: Response(stream=chunks())"
            raise HermeticError("X_TEST_MOCK_FAILED", "a generator cannot answer twice", fix)
        self._spent = isinstance(self.stream, Iterator | AsyncIterator)
        return self.stream or ()

    def on_the_wire(self, method: str) -> tuple[int, bytes, list[tuple[bytes, bytes]], bytes]:
        """Its status, reason, headers and body. A stream's length is left open."""
        bare = self.status in (204, 304)
        own_length = method == "HEAD" and any(n.lower() == _FRAMING[0] for n, _ in self.headers)
        headers = [
            (name.encode(), content.encode("latin-1"))
            for name, content in self.headers
            if own_length or name.lower() not in _FRAMING
        ]
        if self.stream is None and not bare and not own_length:
            headers.append((b"Content-Length", b"%d" % len(self.body)))
        body = b"" if bare or method == "HEAD" else self.body
        return self.status, _REASONS.get(self.status, b""), headers, body


def _invalid(problem: str) -> HermeticError:
    fix = 'write hermetic.Response(200, json={...}, headers={"Retry-After": "1"})'
    return HermeticError("X_INVARIANT", f"this Response cannot be sent: {problem}", fix)
