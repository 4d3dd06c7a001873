"""Text that only one tenant's rows hold, and where in a call's output it turns up."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote_plus
from uuid import UUID

from hermetic.database.catalog import Table
from hermetic.effects import Effect
from hermetic.exercise.records import Seen

SHORTEST = 8
_DEEPEST = 20
_CANARY = re.compile(r"canary[a-z]{8}")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\(/)")
_FIELD = re.compile(r"[A-Za-z_][A-Za-z_-]{0,63}[0-9]?")

Part = tuple[str, Any]
"""A name such as "the answer", and its content."""


@dataclass(frozen=True)
class Mark:
    text: str
    table: str
    row: str
    """As a finding names it."""
    key: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    """Of a canary, each whole value that holds it."""


def plain(content: object) -> str:
    """In lower case, followed by its readings with JSON's, HTML's and a URL's escapes undone."""
    text = content.decode(errors="replace") if isinstance(content, bytes) else str(content)
    unescaped = html.unescape(_ESCAPE.sub(lambda m: m[2] or chr(int(m[1], 16)), text))
    return "\n".join(dict.fromkeys((text, unescaped, unquote_plus(unescaped)))).lower()


def label(table: Table, row: Mapping[str, Any]) -> str:
    """Its table, with its key if that is numbers: any other key is a value, and may be a secret."""
    if table.primary and all(type(row[name]) is int for name in table.primary):
        return f"{table.name} ({', '.join(f'{name}={row[name]}' for name in table.primary)})"
    return table.name


def key_of(table: Table, row: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(str(row[name]) for name in table.primary)


def of_row(table: Table, row: Mapping[str, Any]) -> Iterator[Mark]:
    """Its canary, and the long parts of its unique keys."""
    own = {name: row[name] for name in table.columns if name not in table.referring}
    name, texts = label(table, row), [str(content).lower() for content in own.values()]
    for token in dict.fromkeys(_CANARY.findall("\n".join(texts))):
        yield Mark(
            token,
            table.name,
            name,
            key_of(table, row),
            tuple(text for text in texts if token in text),
        )
    for column in dict.fromkeys(column for key in table.keys for column in key.columns):
        if isinstance(content := own.get(column), UUID):
            yield from (
                Mark(text, table.name, name, key_of(table, row))
                for text in (str(content), content.hex)
            )
        elif type(content) in (str, int) and table.columns[column].type.kind != "e":
            text = str(content).lower()
            if len(text) >= SHORTEST and not _CANARY.search(text):
                yield Mark(text, table.name, name, key_of(table, row))


def _holds(text: str, mark: str) -> bool:
    """A key is no mark as part of a longer word or number."""
    return mark in text and bool(
        _CANARY.search(mark) or re.search(rf"(?<![a-z0-9]){re.escape(mark)}(?![a-z0-9])", text)
    )


def unsent(marks: Iterable[Mark], sent: object) -> list[Mark]:
    """Whoever has sent a row's slug knows its canary, but not the row's other values."""
    known = "\n".join(plain(content) for _, content in _walk("", sent))
    left = []
    for mark in marks:
        if mark.text not in known:
            left.append(mark)
        else:
            left += [replace(mark, text=text) for text in mark.texts if text not in known]
    return left


def find(marks: Sequence[Mark], parts: Iterable[Part]) -> Iterator[tuple[str, Mark]]:
    """Each mark that shows, with its path. A path holds no value: such a key is written as *."""
    for name, whole in parts:
        leaves = [(path, plain(content)) for path, content in _walk("", whole)]
        everything = "\n".join(text for _, text in leaves)
        if shown := [mark for mark in marks if _holds(everything, mark.text)]:
            for path, text in leaves:
                where = f"{name} at {path.removeprefix('.')}" if path else name
                yield from ((where, mark) for mark in shown if _holds(text, mark.text))


def _walk(path: str, content: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    if depth < _DEEPEST and isinstance(content, Mapping):
        for key, part in content.items():
            if _FIELD.fullmatch(str(key)) and "canary" not in str(key).lower():
                yield from _walk(f"{path}.{key}", part, depth + 1)
            else:
                yield f"{path}.*", key
                yield from _walk(f"{path}.*", part, depth + 1)
    elif depth < _DEEPEST and isinstance(content, list | tuple):
        for part in content:
            yield from _walk(f"{path}[]", part, depth + 1)
    else:
        yield path, content


def _parsed(body: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(body)
    return body


def of_effect(effect: Effect) -> Part:
    source = effect.source
    if effect.kind == "mail":
        files = [(each.filename, each.content) for each in source.attachments]
        content = {"to": source.recipients, "subject": source.subject, "text": source.text}
        rest = {"html": source.html, "headers": source.message.values(), "attachments": files}
        return "a mail", content | rest
    if effect.kind == "request":
        content = {"url": source.url, "headers": source.headers, "body": _parsed(source.body)}
        return f"a {source.method} request", content
    return f"the arguments of {effect.target}", list(effect.fields.values())


def output(seen: Seen) -> list[Part]:
    """All that leaves the call. The page of an uncaught error is left out: in debug mode it shows
    every local variable, and the error is a finding of its own."""
    parts: list[Part] = [("the headers", seen.answer.headers)]
    if seen.answer.error is None:
        parts.insert(0, ("the answer", _parsed(seen.answer.body)))
    return parts + [of_effect(e) for e in seen.effects if e.kind in ("mail", "request", "enqueue")]
