"""All that a block did which outlasts it: row changes, mail, outbound requests and enqueues."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from hermetic import crossings, ledger, redact
from hermetic.database.changes import Change, leaving_out
from hermetic.doubles.mail import Message, sent_here
from hermetic.network.messages import Request
from hermetic.redis.keys import Keys
from hermetic.sandbox import Sandbox

# Vendors store `metadata` and never read it.
_KEY = re.compile(
    r"(?!.*metadata).*\b(\w*idempoten\w*?[-_]?(key|token|id)|paypal-request-id|client_?token"
    r"|MessageDeduplicationId)\]?",
    re.I,
)
_NOT_HTTP = ("TCP", "UDP", "DNS")
_DEEPEST, _LONGEST_NAME = 20, 100


@dataclass(frozen=True)
class Effect:
    kind: str
    """One of "insert", "update", "delete", "mail", "request", "enqueue" and "redis"."""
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
    subject: str | None = field(default=None, repr=False)
    """The row that was there before, the request's path or the Redis key."""

    @property
    def label(self) -> str:
        return f"{self.kind} {self.target}".strip()


def gather(
    sandbox: Sandbox, *, without: Iterable[str] = (), but: Iterable[str] = ()
) -> list[Effect]:
    """Those of the current scope, but for enqueues and Redis keys.

    `without` are patterns of tables to leave out, and `but` names the exceptions.
    """
    ledger.enter(ledger.phase)  # Hear from child processes.
    patterns, kept = tuple(without), tuple(but)
    with leaving_out(lambda table: table not in kept and _matches(table, patterns)):
        rows = [_row(change) for name in sandbox.databases for change in sandbox.changes(name)]
    sent = [r for r in sandbox.gate.here.requests if r.method not in _NOT_HTTP]
    return [*rows, *map(_mail, sent_here(sandbox.gate)), *map(_request, sent)]


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def redis_keys(sandbox: Sandbox, without: Iterable[str]) -> dict[str, bytes]:
    """Each key's content, by "DATABASE NAME". One that expires is a cache or a lock, and left out."""
    return {
        f"{int(number)} {name}": content
        for watcher in sandbox.controls.leaks.watchers
        if isinstance(watcher, Keys)
        for (number, key), (content, expiry) in watcher.read().items()
        if expiry < 0 and not _matches(name := key.decode(errors="backslashreplace"), without)
    }


def redis_changes(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> list[Effect]:
    return [
        Effect(
            "redis",
            "",
            {"key": key, "content": after.get(key)},
            redact.text(f"redis {key.partition(' ')[2]}"),
            subject=key,
        )
        for key in sorted({*before, *after})
        if before.get(key) != after.get(key)
    ]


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
    row = repr([before[name] for name in change.key]) if before else None
    fields = dict(leaves("", content))
    return Effect(change.kind, change.table, fields, repr(change), None, change, row)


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
    named = [*request.headers.items(), *fields.items()]
    keys = (to for name, to in named if to and _KEY.fullmatch(name[-_LONGEST_NAME:]))
    key = next((f"{parts.path} {to}" for to in keys), None)
    if request.method in ("PUT", "DELETE"):  # HTTP has these mean the same however often they come.
        key = key or repr(fields)
    shown = f"{request.method} {redact.url(request.url)}"
    target = f"{request.method} {parts.hostname}"
    return Effect("request", target, fields, shown, key, request, parts.path)


def _body(request: Request) -> Any:
    kind = request.headers.get("content-type", "")
    if "x-www-form-urlencoded" in kind:
        return dict(parse_qsl(request.text, keep_blank_values=True))
    if boundary := kind.partition("boundary=")[2].strip('"'):  # It is drawn anew for each request.
        return request.text.replace(boundary, "")
    try:
        return json.loads(request.body)
    except (ValueError, RecursionError):
        return request.text
