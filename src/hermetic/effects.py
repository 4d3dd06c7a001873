"""All that a block did which outlasts it: row changes, mail, outbound requests and enqueues."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from hermetic import crossings, ledger, redact
from hermetic.database.changes import Change
from hermetic.doubles.mail import Message, sent_here
from hermetic.network.messages import Request
from hermetic.sandbox import Sandbox

_KEY = re.compile(r"idempoten|^paypal-request-id$|^client_?token$|^MessageDeduplicationId$", re.I)
_NOT_HTTP = ("TCP", "UDP", "DNS")
_DEEPEST = 20


@dataclass(frozen=True)
class Effect:
    kind: str
    """One of "insert", "update", "delete", "mail", "request" and "enqueue"."""
    target: str
    """A table, a method with its host, or a job's name."""
    fields: Mapping[str, Any] = field(repr=False)
    """Its content, flattened and unmasked. Of an update, the row's key and what changed."""
    shown: str = ""
    """One line, with credentials masked."""
    key: str | None = field(default=None, repr=False)
    """Those with the same key happen once, however often they are sent."""
    source: Any = field(default=None, repr=False, compare=False)
    """The Change, Message, Request or Job."""

    @property
    def label(self) -> str:
        return f"{self.kind} {self.target}".strip()


def gather(sandbox: Sandbox, *, without: Iterable[str] = ()) -> list[Effect]:
    """Those of the current scope, but for enqueues. `without` are patterns of tables to leave out."""
    ledger.enter(ledger.phase)  # Hear from child processes.
    patterns = tuple(without)
    rows = [
        _row(change)
        for name in sandbox.databases
        for change in sandbox.changes(name)
        if not any(fnmatchcase(change.table, pattern) for pattern in patterns)
    ]
    sent = [r for r in sandbox.gate.here.requests if r.method not in _NOT_HTTP]
    return [*rows, *map(_mail, sent_here(sandbox.gate)), *map(_request, sent)]


def changes_something(effect: Effect) -> bool:
    if effect.kind != "request":
        return True
    return effect.source.method not in crossings.READS and effect.source.outcome != "refused"


def enqueued(name: str, arguments: object, key: str | None, source: object) -> Effect:
    return Effect(
        "enqueue", name, dict(leaves("arguments", arguments)), f"enqueue {name}", key, source
    )


def leaves(path: str, content: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    parts: Iterable[tuple[object, Any]]
    if depth < _DEEPEST and content and isinstance(content, Mapping | list | tuple):
        parts = content.items() if isinstance(content, Mapping) else enumerate(content)
        for name, part in parts:
            yield from leaves(f"{path}.{name}" if path else str(name), part, depth + 1)
    else:
        yield path, content


def _row(change: Change) -> Effect:
    before: Mapping[str, Any] = change.before or {}
    content = dict(change.after or before)
    if change.kind == "update":
        content = {
            name: new
            for name, new in content.items()
            if name in change.key or repr(new) != repr(before[name])
        }
    return Effect(change.kind, change.table, dict(leaves("", content)), repr(change), None, change)


def _mail(message: Message) -> Effect:
    content = {name: getattr(message, name) for name in ("recipients", "subject", "text", "html")}
    content["attachments"] = [(each.filename, each.content) for each in message.attachments]
    shown = redact.text(f"mail to {', '.join(message.recipients)}: {message.subject!r}")
    identifier = message.message.get("message-id")
    key = identifier and f"{identifier} {message.recipients}"
    return Effect("mail", "", dict(leaves("", content)), shown, key, message)


def _request(request: Request) -> Effect:
    parts = urlsplit(request.url)
    content = {"path": parts.path, "query": request.query, "body": _body(request)}
    fields = dict(leaves("", content))
    named = [*request.headers.items(), *((n.rpartition(".")[2], to) for n, to in fields.items())]
    key = next((f"{parts.path} {to}" for name, to in named if to and _KEY.search(name)), None)
    if request.method in ("PUT", "DELETE"):  # HTTP has these mean the same however often they come.
        key = key or repr(fields)
    shown = f"{request.method} {redact.url(request.url)}"
    return Effect("request", f"{request.method} {parts.hostname}", fields, shown, key, request)


def _body(request: Request) -> Any:
    kind = request.headers.get("content-type", "")
    if "x-www-form-urlencoded" in kind:
        return dict(parse_qsl(request.text, keep_blank_values=True))
    try:
        return json.loads(request.body)
    except (ValueError, RecursionError):
        return request.text
