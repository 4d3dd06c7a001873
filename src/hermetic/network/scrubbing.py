"""Keep credentials out of a cassette: mask what is named as one, then search for any that remain."""

import base64
import email.parser
import email.policy
import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote_to_bytes, urlencode, urlsplit

from hermetic import redact
from hermetic.errors import HermeticError
from hermetic.network import mocks
from hermetic.network.messages import Request

SHORTEST_SECRET = 8

_SHORTEST_COOKIE = 16
_ESCAPE = re.compile(rb"\\(?:u([0-9a-fA-F]{4})|(.))", re.S)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f"}
_LAYERS = 3
_NO_CREDENTIAL = re.compile(r"(page|next|continuation|cursor)_?token$|_(endpoint|supported)$", re.I)
_ELEMENT = re.compile(r"<([\w:.-]{1,80})>([^<]+)(?=</\1>)")
_OBJECT = re.compile(r"^([^{\n]*+)(\{.*\})", re.M)
_LINE_BREAK = re.compile(rb"[\r\n]")
_LARGEST_UNPACKED = 256 << 20


class Scrubber:
    def __init__(
        self,
        secrets: Sequence[str],
        hook: Callable[[str], str] | None,
        keep: Sequence[str],
        *,
        match_body: bool,
    ) -> None:
        __tracebackhide__ = True
        if isinstance(secrets, str) or not all(isinstance(secret, str) for secret in secrets):
            raise HermeticError(
                "X_INVARIANT", "`secrets` must be a list of strings", "secrets=[key]"
            )
        self._keep = {keep} if isinstance(keep, str) else set(keep)
        self._hook, self.match_body = hook or str, match_body
        self.seen = lru_cache(maxsize=16)(lambda url: mocks.normalised(self.url(url)))
        """A URL as a cassette would hold it. Each entry asks for it in turn."""
        self._secrets = {content: f"${name}" for name, content in redact.in_environment().items()}
        self._secrets |= {secret: f"secrets[{n}]" for n, secret in enumerate(secrets)}

    def url(self, url: str) -> str:
        parts = urlsplit(url)
        query = "&".join(map(redact.query_pair, parts.query.split("&")))
        return self._hook(
            parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query).geturl()
        )

    def text(self, content: str, kind: str) -> str:
        """It keeps its bytes unless something in it is masked."""
        with suppress(ValueError, RecursionError):
            document = json.loads(content)
            masked = self._masked("", document)
            return self._hook(
                content if masked == document else json.dumps(masked, ensure_ascii=False)
            )
        if "x-www-form-urlencoded" in kind:
            return self._hook("&".join(map(redact.query_pair, content.split("&"))))
        if "event-stream" in kind or "ndjson" in kind or "jsonl" in kind:
            return _OBJECT.sub(lambda found: found[1] + self.text(found[2], ""), content)
        if "xml" in kind:
            content = _ELEMENT.sub(lambda tag: f"<{tag[1]}>{self._masked(tag[1], tag[2])}", content)
        return self._hook(content)

    def _masked(self, name: str, content: Any, *, hidden: bool = False) -> Any:
        """Only strings, since a number under `prompt_tokens` is no credential."""
        if name in self._keep or _NO_CREDENTIAL.search(name):
            hidden = False
        else:
            hidden = hidden or redact.names_credential(name)
        if isinstance(content, dict):
            return {key: self._masked(key, item, hidden=hidden) for key, item in content.items()}
        if isinstance(content, list):
            return [self._masked(name, item, hidden=hidden) for item in content]
        if not isinstance(content, str) or not content:
            return content
        if hidden:
            self._secrets.setdefault(content, f'the "{name}" of a body')
            return redact.MASK
        return redact.url(content, environment=False) if content.startswith("http") else content

    def digest(self, request: Request) -> str | None:
        """Of the body without its credentials, and without what differs from client to client."""
        if not request.body:
            return None
        body, kind = request.body, request.headers.get("content-type", "")
        if request.headers.get("content-encoding") in ("gzip", "deflate"):
            with suppress(zlib.error):
                body = zlib.decompress(body, 47)
        text = body.decode(errors="surrogateescape")
        if kind.startswith("multipart/"):
            text = repr(sorted(map(repr, self._parts(kind, body))))
        elif "x-www-form-urlencoded" in kind:
            pairs = parse_qsl(text, keep_blank_values=True, errors="surrogateescape")
            masked = sorted((name, self._masked(name, content)) for name, content in pairs)
            text = urlencode(masked, errors="surrogateescape")
        else:
            with suppress(ValueError, RecursionError):
                text = json.dumps(self._masked("", json.loads(text)), sort_keys=True)
        return hashlib.sha256(self._hook(text).encode(errors="surrogateescape")).hexdigest()[:32]

    def _parts(self, kind: str, body: bytes) -> Iterator[tuple[object, object, object]]:
        head = f"Content-Type: {kind}\r\n\r\n".encode("latin-1")
        form = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + body)
        for part in form.iter_parts():
            name = str(part.get_param("name", "", "content-disposition"))
            content: Any = part.get_payload(decode=True) or b""
            yield (
                name,
                part.get_filename(),
                self._masked(name, content.decode(errors="surrogateescape")),
            )

    def learn(self, request: Request, answer_headers: Iterable[tuple[str, str]]) -> None:
        """Whatever is sent or set as a credential must not come back under another name."""
        for name, content in parse_qsl(urlsplit(request.url).query):
            if redact.query_pair(f"{name}=x") != f"{name}=x" and not _NO_CREDENTIAL.search(name):
                self._secrets.setdefault(content, f'the query\'s "{name}"')
        for name, content in (*request.headers.items(), *answer_headers):
            if "cookie" in name.lower():
                cookies = content.split(";")[: 1 if name.lower() == "set-cookie" else None]
                values = [cookie.partition("=")[2].strip() for cookie in cookies]
                found = [value for value in values if len(value) >= _SHORTEST_COOKIE]
            else:
                found = content.split()[-1:] if redact.names_credential(name) else []
            if found and content.lower().startswith("basic "):
                with suppress(ValueError):
                    found += base64.b64decode(found[0]).decode().split(":", 1)
            for secret in found:
                self._secrets.setdefault(secret, f"the {name.lower()} header")

    def search(self, content: bytes, where: str) -> None:
        __tracebackhide__ = True
        layers = list(_decodings(content))
        for secret, name in self._secrets.items():
            for form in _encodings(secret) if len(secret) >= SHORTEST_SECRET else ():
                for layer in layers:
                    if (offset := layer.find(form)) >= 0:
                        raise HermeticError(
                            "X_CASSETTE_SECRET",
                            f"the value of {name} is in {where}, at byte {offset}, so nothing was saved",
                            'hide it with network.cassette(..., redact=lambda text: text.replace(it, "***"))',
                        )


def _decodings(content: bytes) -> Iterator[bytes]:
    """The bytes, and what they say with JSON's escapes or percent-encoding taken off, in layers."""
    seen = {content}
    yield content
    layer = [content]
    if content.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            yield from _decodings(zlib.decompressobj(47).decompress(content, _LARGEST_UNPACKED))
    for _ in range(_LAYERS):
        peeled = (
            decoded
            for each in layer
            for decoded in (
                _unescaped(each),
                _LINE_BREAK.sub(b"", each),  # As in wrapped base64.
                unquote_to_bytes(each),
                unquote_to_bytes(each.replace(b"+", b" ")),
            )
        )
        layer = [each for each in dict.fromkeys(peeled) if each not in seen]
        seen.update(layer)
        yield from layer


def _unescaped(content: bytes) -> bytes:
    def character(found: re.Match[bytes]) -> bytes:
        if found[1]:
            return chr(int(found[1], 16)).encode(errors="surrogatepass")
        return _ESCAPED.get(found[2], found[2])

    return _ESCAPE.sub(character, content)


def _encodings(secret: str) -> Iterator[bytes]:
    """In base64 it has three spellings, by where it starts. The ends depend on its neighbours."""
    raw = secret.encode(errors="surrogateescape")
    yield raw
    yield json.dumps(secret)[1:-1].encode()
    for shift in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(shift) + raw)[(shift * 4 + 2) // 3 : (shift + len(raw)) * 4 // 3]
