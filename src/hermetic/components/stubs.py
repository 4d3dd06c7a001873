"""The answers that a state declares for its requests."""

import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from hermetic.api.declaration import fits
from hermetic.errors import HermeticError
from hermetic.tables import Table

ORIGIN = "https://component.test"
"""Where every component is mounted. Nothing listens there, so no port can show in a picture."""

_TYPES = {"json": "application/json", "html": "text/html; charset=utf-8"}
_KINDS = (*_TYPES, "pending", "offline")
_REQUEST = re.compile(r"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|\*) +((?:/|(?:http|ws)s?://)\S*)")
_HEADER = re.compile(r"[\w-]+:[ -~]*", re.ASCII)


@dataclass(frozen=True)
class Stub:
    method: str
    address: str
    kind: str
    """One of "json", "html", "pending" and "offline"."""
    body: str = ""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    def answers(self, method: str, url: str) -> bool:
        """The query counts only if the stub has one."""
        sent = address(url) if "?" in self.address else address(url).partition("?")[0]
        return self.method in (method, "*") and fits(unquote(sent), unquote(self.address))


def address(url: str) -> str:
    """As a stub would name it."""
    parts = urlsplit(url)
    own = parts.netloc == urlsplit(ORIGIN).netloc
    return url.removeprefix(f"{parts.scheme}://{parts.netloc}") if own else url


def read(table: Table) -> Stub:
    try:
        return _read(table.only("request", "status", "headers", *_KINDS))
    except HermeticError as error:
        if error.code == "X_TEST_ISLAND_STATE_JSON_INVALID":
            raise
        code = "X_TEST_ISLAND_STATE_STUB_INVALID"
        raise HermeticError(code, error.cause, error.fix, at=error.at) from None


def _read(table: Table) -> Stub:
    if not (request := _REQUEST.fullmatch(table.text("request") or "")):
        fix = 'write request = "GET /cart/*"'
        raise table.invalid("request", "must be a method in capitals, and a path or URL", fix)
    kinds = [kind for kind in _KINDS if kind in table.content]
    if len(kinds) != 1 or (kinds[0] not in _TYPES and not table.get(kinds[0], bool)):
        fix = 'give it one of json = {...}, html = "...", pending = true and offline = true'
        raise table.invalid("request", "needs exactly one answer", fix)
    if (kind := kinds[0]) not in _TYPES:
        table.only("request", kind)
        return Stub(request[1], request[2], kind)
    status = table.content.get("status", 200)
    # The browser would follow a redirect past the stubs.
    if type(status) is not int or status // 100 not in (2, 4, 5):
        raise table.invalid("status", "must be 2xx, 4xx or 5xx", "write status = 500")
    headers = {"content-type": _TYPES[kind], "access-control-allow-origin": ORIGIN}
    for name, content in (table.get("headers", dict) or {}).items():
        if not (isinstance(content, str) and _HEADER.fullmatch(f"{name}:{content}")):
            fix = 'write headers = { HX-Trigger = "saved" }'
            raise table.invalid("headers", f"has {name!r:.80}, which is no line of ASCII", fix)
        headers[name.lower()] = content
    body = _json(table) if kind == "json" else table.get("html", str) or ""
    return Stub(request[1], request[2], kind, body, status, headers)


def _json(table: Table) -> str:
    """TOML has no null, so a string is taken for JSON's own text."""
    given = table.content["json"]
    try:
        dumped = json.dumps(json.loads(given) if isinstance(given, str) else given, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise HermeticError(
            "X_TEST_ISLAND_STATE_JSON_INVALID",
            f"{table.name}json is not JSON: {error}",
            """put dates in quotes, and write a table or JSON's text: json = '{"next": null}'""",
            at=str(table.path),
        ) from None
    return given if isinstance(given, str) else dumped
