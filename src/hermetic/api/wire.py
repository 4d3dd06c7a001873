"""A request as the app gets it, and Python's values as its text."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from time import monotonic
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from hermetic.api import uploads
from hermetic.api.frameworks import PLACEHOLDER
from hermetic.api.operations import Answer, Call, Operation

JSON, FORM = "application/json", "application/x-www-form-urlencoded"
MULTIPART, EVENTS = "multipart/form-data", "text/event-stream"
LARGEST = 64 * 2**20
EVENT_LIMITS, STREAM_LIMITS = (100, 1.0), (1_000_000, 10.0)
"""The chunks and the seconds after which a stream is cut."""
_IN_URLS = "/%:@!$&'()*+,;=?[]"
_PRINTABLE = "".join(map(chr, range(32, 127)))


@dataclass(repr=False)
class Message:
    method: str
    path: str
    """Percent-encoded, as the query is."""
    query: str
    headers: dict[str, str]
    """By lower-case name."""
    body: bytes = b""
    scheme: str = "https"

    @property
    def server(self) -> tuple[str, int]:
        name, _, port = self.headers["host"].rpartition(":")
        usual = 443 if self.scheme == "https" else 80
        return (name, int(port)) if port.isdigit() else (self.headers["host"], usual)


class Reply:
    """An answer, as it arrives."""

    def __init__(self) -> None:
        self.status, self.cut = 0, False
        self.errors: list[BaseException] = []
        self.invalid: list[tuple[str, str]] = []
        self._headers: dict[str, str] = {}
        self._cookies: list[str] = []
        self._chunks: list[bytes] = []
        self._size = 0
        self._most, self.seconds = STREAM_LIMITS
        self._began = 0.0

    def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        self.status, self._headers, self._cookies = status, {}, []
        for given, content in headers:
            name = given.lower()
            before = self._headers.get(name)
            self._headers[name] = content if before is None else f"{before}, {content}"
            if name == "set-cookie":
                self._cookies.append(content.strip())
        if self._headers.get("content-type", "").startswith(EVENTS):
            self._most, self.seconds = EVENT_LIMITS
        self._began = monotonic()

    def add(self, chunk: bytes) -> bool:
        """Whether there is room for more."""
        self._chunks.append(chunk)
        self._size += len(chunk)
        if "content-length" in self._headers:
            return True
        in_time = monotonic() - self._began < self.seconds
        return in_time and len(self._chunks) < self._most and self._size < LARGEST

    def answer(self) -> Answer:
        if not (self.status or self.errors):
            self.errors.append(RuntimeError("the app returned without an answer"))
        error = self.errors[0] if self.errors else None
        status, body = 500 if error else self.status, b"".join(self._chunks)
        cookies, invalid = tuple(self._cookies), tuple(self.invalid)
        return Answer(status, self._headers, body, error, cookies, self.cut, invalid)


def is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().endswith(("/json", "+json"))


def _plain(content: Any) -> Any:
    if isinstance(content, Enum):
        return content.value
    if isinstance(content, bytes):
        return content.decode("latin-1")
    return content.isoformat() if hasattr(content, "isoformat") else str(content)


dump = json.JSONEncoder(separators=(",", ":"), default=_plain).encode


def text(content: Any) -> str:
    if content is None or type(content) is str:
        return content or ""
    if isinstance(content, bool | dict | list):
        return dump(content)
    return str(_plain(content))


def header(content: Any, but: str = "") -> str:
    """Percent-encodes whatever would end the header or is not ASCII, and the characters in `but`."""
    made = text(content)
    if made.isascii() and made.isprintable() and not any(map(made.__contains__, but)):
        return made
    return quote(made, "".join(set(_PRINTABLE) - set(but)), errors="replace")


def pairs(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, content in fields.items():
        for each in content if isinstance(content, list | tuple) else [content]:
            yield name, each


def form(fields: Iterable[tuple[str, Any]]) -> str:
    return urlencode([(name, text(content)) for name, content in fields], errors="replace")


def multipart(fields: Iterable[tuple[str, Any]], files: Any) -> tuple[str, bytes]:
    import httpx2

    parts = [(name, (None, text(content).encode(errors="replace"))) for name, content in fields]
    parts += files.items() if isinstance(files, Mapping) else files
    if not parts:
        return f"{MULTIPART}; boundary=empty", b"--empty--\r\n"
    request = httpx2.Request("POST", "/", files=parts)
    return request.headers["content-type"], request.read()


def addressed(method: str, url: str) -> Message:
    scheme, host, path, query = _split(url)
    return Message(method.upper(), path, query, {"host": host} if host else {}, b"", scheme)


@lru_cache
def _split(url: str) -> tuple[str, str, str, str]:
    parts = urlsplit(url)
    path = quote("/" + parts.path.removeprefix("/"), _IN_URLS)
    return parts.scheme or "https", parts.netloc, path, quote(parts.query, _IN_URLS)


def message(operation: Operation, call: Call) -> Message:
    joins = {(p.place, p.name): p.separator for p in operation.parameters}

    def joined(place: str, name: str, content: Any, otherwise: str | None = None) -> Any:
        separator = joins.get((place, name)) or otherwise
        is_list = isinstance(content, list | tuple)
        return separator.join(map(text, content)) if separator and is_list else content

    def segment(found: Any) -> str:
        content = text(joined("path", found[1], call.path.get(found[1]), ","))
        return quote(content, "", errors="replace")

    query: dict[str, Any] = {}
    deep = {each.name for each in operation.parameters if each.deep}
    for name, content in call.query.items():
        if name in deep:
            query |= _bracketed(name, content)
        else:
            query |= (
                content if isinstance(content, dict) else {name: joined("query", name, content)}
            )
    headers = {
        name.lower(): header(joined("header", name, content, ","))
        for name, content in call.header.items()
        if content is not None
    }
    path = PLACEHOLDER.sub(segment, quote(operation.path, "/{}%"))
    made = Message(
        operation.method, path, form(p for p in pairs(query) if p[1] is not None), headers
    )
    if call.body is not None:
        kind = operation.body.media_type if operation.body else JSON
        headers["content-type"], made.body = _body(kind, call.body)
    return made


def _bracketed(name: str, content: Any) -> dict[str, Any]:
    if not isinstance(content, dict):
        return {name: content}
    parts = (_bracketed(f"{name}[{key}]", member) for key, member in content.items())
    return {key: member for part in parts for key, member in part.items()}


def _body(kind: str, content: Any) -> tuple[str, bytes]:
    if is_json(kind):
        return kind, dump(content).encode()
    if not (kind.startswith((FORM, MULTIPART)) and isinstance(content, Mapping)):
        return kind, content if isinstance(content, bytes) else text(content).encode(
            errors="replace"
        )
    fields = [pair for pair in pairs(content) if pair[1] is not None]
    files = [(name, uploads.named(each)) for name, each in fields if isinstance(each, bytes)]
    if kind.startswith(FORM) and not files:
        return kind, form(fields).encode()
    return multipart([pair for pair in fields if not isinstance(pair[1], bytes)], files)
