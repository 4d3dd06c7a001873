"""Which requests a mock is for, and what it answers them with."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from hermetic import redact
from hermetic.errors import HermeticError
from hermetic.network import places
from hermetic.network.messages import Request, Response
from hermetic.network.policy import Place, is_loopback

Answer = Response | BaseException | type[BaseException] | Callable[[Request], Any]

_ROUTE = re.compile(r"(?:([A-Za-z]+)\s+)?(https?|\*)://([^/?\s]+)(\S*)", re.I)
_PORT_IN_PATTERN = re.compile(r":(\d{2,5})\b")


@lru_cache(maxsize=1024)
def normalised(url: str) -> str:
    """With its port spelt out, nothing percent-encoded, and its query in one order."""
    parts = urlsplit(url)
    try:
        port = parts.port or places.DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return url
    return (
        f"{parts.scheme}://{_host(parts.hostname or '')}:{port}{_target(parts.path, parts.query)}"
    )


def _host(given: str) -> str:
    host = places.host_name(given)
    return "localhost" if is_loopback(host) else host


def _target(path: str, query: str) -> str:
    pairs = (unquote(pair.replace("+", " ")) for pair in query.split("&"))
    ordered = sorted(pairs, key=lambda pair: (pair == "*", pair.partition("=")[0]))
    return unquote(path or "/") + (f"?{'&'.join(ordered)}" if query else "")


def _pieces_match(pieces: Sequence[str], text: str) -> bool:
    """Whether the text is the pieces with anything between them. Linear, as a regex might not be."""
    if len(pieces) == 1:
        return text == pieces[0]
    at = len(pieces[0]) if text.startswith(pieces[0]) else -1
    for piece in pieces[1:-1]:
        if at >= 0 and (at := text.find(piece, at)) >= 0:
            at += len(piece)
    return 0 <= at <= len(text) - len(pieces[-1]) and text.endswith(pieces[-1])


class Mock:
    """A route and its answers, in order, of which the last repeats."""

    def __init__(
        self, route: "str | re.Pattern[str]", answers: Sequence[Answer], method: str | None = None
    ) -> None:
        __tracebackhide__ = True
        self.answers = _checked(answers)
        self.uses = 0
        self.method = method.upper() if method else None
        self.pattern: re.Pattern[str] | None = None
        self.places: list[Place] = []
        if isinstance(route, re.Pattern) and isinstance(route.pattern, str):
            self.pattern, self.route = route, route.pattern
            self.ports = {80, 443, *map(int, _PORT_IN_PATTERN.findall(route.pattern))}
            return
        found = _ROUTE.fullmatch(route.strip()) if isinstance(route, str) else None
        if found is None:
            fix = 'write "POST https://api.vendor.test/v1/*", or give a compiled regular expression'
            raise HermeticError("X_INVARIANT", f"{route!r:.200} is not a route", fix)
        self.method = found[1].upper() if found[1] else self.method
        self.route = found[0][found.start(2) :]
        host, port = places.parse(found[3].rpartition("@")[2])
        schemes = ("http", "https") if found[2] == "*" else (found[2].lower(),)
        self._origins = {(scheme, port or places.DEFAULT_PORTS[scheme]) for scheme in schemes}
        self.ports = {port for _, port in self._origins}
        self.places = [(host, port) for port in self.ports]
        self._host = _host(host).split("*")
        path, _, query = found[4].partition("#")[0].partition("?")
        self._target = _target(path or ("/*" if host.endswith("*") else ""), query).split("*")

    def __repr__(self) -> str:
        return f"{self.method or 'any method at'} {redact.url(self.route)}"

    def matches_url(self, method: str, url: str) -> bool:
        if self.method not in (None, method):
            return False
        if self.pattern:
            return bool(self.pattern.search(url))
        scheme, _, rest = normalised(url).partition("://")
        place, _, target = rest.partition("/")
        host, _, port = place.rpartition(":")
        return (
            port.isdecimal()
            and (scheme, int(port)) in self._origins
            and _pieces_match(self._host, host)
            and _pieces_match(self._target, f"/{target}")
        )

    def matches(self, request: Request) -> bool:
        return self.matches_url(request.method, request.url)

    def why_not(self, request: Request) -> str:
        return repr(self)


def _checked(answers: Sequence[Any]) -> list[Answer]:
    __tracebackhide__ = True
    if len(answers) == 1 and isinstance(answers[0], list | tuple):
        answers = answers[0]
    wrong = [a for a in answers if not isinstance(a, Response | BaseException) and not callable(a)]
    if wrong or not answers:
        cause = f"a {type(wrong[0]).__name__} is not an answer" if wrong else "a mock has no answer"
        fix = "give a hermetic.Response, an exception, or a function from a request to a Response"
        raise HermeticError("X_INVARIANT", cause, fix)
    return list(answers)


def nearest(mocks: Sequence[Mock], request: Request) -> Mock | None:
    from difflib import SequenceMatcher

    def likeness(mock: Mock) -> tuple[bool, float]:
        text = f"{mock.method or request.method} {mock.route}"[:300]
        ratio = SequenceMatcher(None, text, f"{request.method} {request.url}"[:300]).ratio()
        return mock.matches_url(request.method, request.url), ratio

    return max(mocks, key=likeness, default=None)
