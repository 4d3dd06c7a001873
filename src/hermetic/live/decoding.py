"""What Postgres's test_decoding prints. Unlike pgoutput it needs no publication in the schema."""

import re
from typing import NamedTuple

_NAME = r'(?:"(?>[^"]|"")*+"|[^\s".,:\[]+)'
_TABLE = rf"{_NAME}\.{_NAME}"
_HEAD = re.compile(rf"table ({_TABLE}(?:, {_TABLE})*): (INSERT|UPDATE|DELETE|TRUNCATE):")
_FIELD = re.compile(
    rf""" (?:(old-key|new-tuple):|({_NAME})\[(?:"[^"]*+"|[^"])+?\]:(?:B?'((?>[^']++|'')*+)'|(\S+)))"""
)
Texts = dict[str, str | None]


class Entry(NamedTuple):
    kind: str
    old: Texts | None
    """Given where the key changed, or the replica identity is full. Nulls are left out."""
    new: Texts
    """Without the large values that an update did not touch."""


def tables(line: str) -> list[str]:
    """As `format('%I.%I')` writes them. There are none in a line that is no change of rows."""
    head = _HEAD.match(line)
    return re.findall(_TABLE, head[1]) if head else []


def entry(line: str) -> Entry:
    head = _HEAD.match(line)
    assert head
    parts: dict[str, Texts] = {"new-tuple": {}}
    texts = parts.setdefault("old-key" if head[2] == "DELETE" else "new-tuple", {})
    at = head.end()
    while found := _FIELD.match(line, at):
        at, (part, name, quoted, bare) = found.end(), found.groups()
        if part:
            texts = parts.setdefault(part, {})
        elif bare != "unchanged-toast-datum":
            name = name[1:-1].replace('""', '"') if name[0] == '"' else name
            texts[name] = None if bare == "null" else bare or quoted.replace("''", "'")
    return Entry(head[2].lower(), parts.get("old-key"), parts["new-tuple"])
