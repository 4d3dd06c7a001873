"""A statement as any driver got it, as text that Postgres can prepare.

Plain values are written in, since they decide whether a partial index or a pattern is usable.
The rest stay parameters, and are planned for any value.
"""

import datetime
import re
from decimal import Decimal
from enum import Enum
from itertools import count
from typing import Any
from uuid import UUID

from hermetic.loops.recording import Sent
from hermetic.postgres.connection import literal

# psycopg looks for its marks in strings and comments too. Postgres does not.
_PERCENT = re.compile(r"%%|%(?:\((?P<name>[^()]*+)\))?[sbt]")
_DOLLAR = re.compile(
    r"""(?<![\w$])(?:\$(?P<name>\d++)|(?P<tag>\$\w*+\$).*?(?P=tag)|[eE]'(?>[^'\\]|\\.|'')*+')"""
    r"""|'[^']*+'|"[^"]*+"|--[^\n]*+|/\*.*?\*/""",
    re.S,
)
_UNKNOWN = object()


def bound(sent: Sent) -> tuple[str, int]:
    """The text, and the number of parameters that are left in it."""
    params, percent = sent.params, sent.driver.startswith("psycopg")
    if percent and params is None:
        return sent.sql, 0
    turns, left = count(), dict[object, str]()

    def fill(mark: re.Match[str]) -> str:
        if mark[0] == "%%":
            return "%"
        if not percent and not mark["name"]:
            return mark[0]
        key: Any = (mark["name"] or next(turns)) if percent else int(mark["name"]) - 1
        try:
            content = params[key]
        except (LookupError, TypeError):
            content = _UNKNOWN
        if sent.driver == "psycopg2" and isinstance(content, tuple):  # As in `id in %s`.
            return "({})".format(", ".join(written((key, n), e) for n, e in enumerate(content)))
        return written(key, content)

    def written(key: object, content: object) -> str:
        return _plain(content) or left.setdefault(key, f"${len(left) + 1}")

    return (_PERCENT if percent else _DOLLAR).sub(fill, sent.sql), len(left)


def _plain(content: object) -> str | None:
    if isinstance(content, Enum):
        content = content.value if isinstance(content, int | str) else content.name
    if content is None or isinstance(content, bool):
        return "null" if content is None else str(content).lower()
    if isinstance(content, int):
        return f"({int(content)})"
    if isinstance(content, float | Decimal):
        return f"{literal(str(content))}::numeric"
    if isinstance(content, datetime.datetime):
        return f"'{content}'::{'timestamptz' if content.tzinfo else 'timestamp'}"
    if isinstance(content, datetime.date):
        return f"'{content}'::date"
    if isinstance(content, datetime.timedelta):
        return f"'{content.total_seconds():f} seconds'::interval"
    if isinstance(content, str | UUID):
        return literal(f"{content}".replace("\0", ""))
    return None
