"""Read messages as rows and patches."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hermetic.database import sensitive
from hermetic.database.rows import Record
from hermetic.errors import HermeticError

Read = Callable[[Any], Any]
_VERBS = ("op", "type", "kind", "event", "action")
_LISTS = ("rows", "snapshot", "items", "data")
_BODIES = ("row", "record", "data", "payload")
_POSITIONS = ("lsn", "position", "cursor", "seq")
_CHATTER = {"", "ping", "pong", "heartbeat", "keepalive", "ack", "ready", "connected", "subscribed"}
_REMOVALS = {"delete", "deleted", "remove", "removed"}
_FIX = 'pass read=lambda message: ..., to give a list of rows, {"op": ..., "row": ...} or None'


@dataclass(frozen=True)
class Patch:
    kind: str
    """One of "insert", "update" and "delete"."""
    row: Record
    """The whole row as it now is, or as it last was if it is deleted."""
    before: Record | None = None
    """What an update replaced."""
    table: str | None = None


@dataclass(frozen=True)
class Arrival:
    content: Any
    """JSON decoded, and anything else as it came."""
    event: str = ""
    position: Any = None


def decoded(content: str | bytes) -> Any:
    try:
        return json.loads(content, object_hook=Record)
    except (ValueError, RecursionError):
        return content


def position_of(arrival: Arrival) -> Any:
    fields = arrival.content if isinstance(arrival.content, Mapping) else {}
    told = (arrival.position, *map(fields.get, _POSITIONS))
    return next((each for each in told if each is not None), None)


class View:
    """The rows that a client would hold after the messages so far."""

    def __init__(self, read: Read | None, key: str | Sequence[str]) -> None:
        self._read, self._key = read, (key,) if isinstance(key, str) else tuple(key)
        self.rows: dict[str, Record] = {}
        self.patches: list[Patch] = []
        self.snapshots: list[list[Record]] = []
        self.problem: Exception | None = None
        """Kept until rows are asked for, since a test of raw messages needs no reading."""
        self.opening = False
        """While set, a list of rows is where the client starts, and no change."""

    def take(self, arrival: Arrival) -> None:
        try:
            content = self._read(arrival.content) if self._read else arrival.content
            self._apply(content, "" if self._read else arrival.event)
        except Exception as error:
            self.problem = self.problem or error

    def _apply(self, content: Any, event: str) -> None:
        if isinstance(content, list):
            return self._replace(content)
        if not isinstance(content, Mapping):
            if content is None or _is_chatter(str(content)) or (event and _is_chatter(event)):
                return None
            raise _unread(content, "is not a row or a list of rows")
        # A row may have columns that are called as an envelope's fields are.
        is_row = all(name in content for name in self._key)
        verbs = [_word(content[name]) for name in _VERBS if isinstance(content.get(name), str)]
        verbs += [_word(event)] if event else []
        body = next((content[n] for n in _BODIES if self._has_key(content.get(n))), None)
        if body is not None or is_row:
            row = Record(content if body is None else body)
            if body is None and row.get("op") is not None:
                del row["op"]
            return self._patch(row, removed=not _REMOVALS.isdisjoint(verbs))
        if isinstance(content.get("patches"), list):
            for each in content["patches"]:
                self._apply(each, "")
            return None
        for name in _LISTS:
            if isinstance(content.get(name), list):
                return self._replace(content[name])
        is_flat = not any(isinstance(each, Mapping | list) for each in content.values())
        if is_flat and (any(map(_is_chatter, verbs)) or content.keys() <= set(_POSITIONS)):
            return None
        raise _unread(content, f"holds no row with the key {', '.join(self._key)}")

    def _has_key(self, row: Any) -> bool:
        return isinstance(row, Mapping) and all(name in row for name in self._key)

    def _identity(self, row: Record) -> str:
        return repr([row[name] for name in self._key])

    def _patch(self, row: Record, *, removed: bool) -> None:
        held = self.rows.get(identity := self._identity(row))
        whole = Record({**(held or {}), **row})
        if removed:
            self.rows.pop(identity, None)
            self.patches.append(Patch("delete", whole))
        else:
            self.rows[identity] = whole
            self.patches.append(Patch("insert" if held is None else "update", whole, held))

    def _replace(self, listed: list[Any]) -> None:
        if not all(map(self._has_key, listed)):
            raise _unread(listed, f"lists rows without the key {', '.join(self._key)}")
        rows = [Record(row) for row in listed]
        old, self.rows = self.rows, {self._identity(row): row for row in rows}
        self.snapshots.append(rows)
        if self.opening:
            self.opening = False
            return
        self.patches += [Patch("delete", row) for at, row in old.items() if at not in self.rows]
        self.patches += [
            Patch("update" if at in old else "insert", row, old.get(at))
            for at, row in self.rows.items()
            if row != old.get(at)
        ]


def _word(text: object) -> str:
    """The verb of "note.deleted" or "NOTE_DELETED"."""
    return re.split(r"[._:]", str(text).strip().lower().replace("-", ""))[-1]


def _unread(content: Any, problem: str) -> HermeticError:
    cause = f"the message {repr(sensitive.masked('', content))[:200]} {problem}"
    return HermeticError("X_LIVE_MESSAGE_UNREAD", cause, f"{_FIX}; key= names a row's key")


def _is_chatter(text: str) -> bool:
    return text.strip().lower().replace("-", "") in _CHATTER
