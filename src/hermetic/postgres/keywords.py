"""Rewrite CURRENT_TIMESTAMP and its kin, which call no function, into calls that follow the clock.

dials.sql defines those functions, and turns them back into keywords where definitions are printed.
"""

import re
from functools import lru_cache
from typing import AnyStr

from hermetic import callsite, ledger
from hermetic.determinism import wallclock
from hermetic.errors import HermeticError

_HINTS = ("current_", "localtime", "'now'", "'today'", "'tomorrow'", "'yesterday'")
_LONGEST_CACHED = 10_000

_NAME = r"\w$\x80-\U0010ffff"
_KEYWORD = rf"(?:current_(?:timestamp|date|time)|localtime(?:stamp)?)(?![{_NAME}])"
_WORD = r"'(?:now|today|tomorrow|yesterday)'"
_TYPE = r"(?:timestamp|time|date)(?:tz)?\b"
_TOKEN = re.compile(
    rf"""
      (?P<deferred> 'now'::text (?=\)?::{_TYPE}) )
    | (?P<literal> {_WORD}\s*(?:::\s*|as\s+){_TYPE}
        | (?: \b{_TYPE}(?:\s+with(?:out)?\s+time\s+zone)?
            | (?<![-<>@\#=|&])[<>]=? )\s*{_WORD}(?!') )
    | (?P<code> \b(?:as|do(?:\s+language\s+\w+)?)\b\s* )?
      (?: (?P<dollar> (?<![{_NAME}])\$(?:[^\W\d]\w*)?\$ ) | '(?P<quoted>(?:[^']|'')*+)' )
    | (?<![{_NAME}])e'(?:[^'\\]|\\.|'')*+'
    | "[^"]*+" | --[^\n]*+ | (?P<comment> /\* )
    # Where the word is a label, a placeholder or a PL/pgSQL variable.
    | (?: \b(?:as|into|declare)\s | [.;] | %\( )\s*+{_KEYWORD}
    | (?<![{_NAME}]) (?P<keyword> {_KEYWORD} ) (?!\s*:=) (?P<precision> (?=\s*\() )?
    """,
    re.I | re.S | re.X,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_OTHER_LANGUAGE = re.compile(r"""\blanguage\s+['"]?+(?!(?:plpg)?sql\b)""", re.I)


def follow(sql: AnyStr) -> AnyStr:
    """The statement to send in its place. Raises for a form that would read real time."""
    __tracebackhide__ = True
    text = sql if isinstance(sql, str) else sql.decode("latin-1")
    lowered = text.lower()
    if not any(map(lowered.__contains__, _HINTS)):
        return sql
    rewritten, literals = (_cached if len(text) <= _LONGEST_CACHED else _rewrite)(text)
    if literals and not wallclock.is_real():
        raise ledger.record(unfollowed(literals[0], callsite.calling_line()))
    return rewritten if isinstance(sql, str) else rewritten.encode("latin-1")


def unfollowed(literal: str, at: str | None) -> HermeticError:
    return HermeticError(
        "X_CLOCK_UNFOLLOWED",
        f"Postgres reads {literal} from the real clock, which no setting can move",
        "write now(), current_date or current_date + 1 instead; or for real time, mark the test "
        '@pytest.mark.clock("real") or set clock = "real" under [tool.hermetic]',
        at=at,
    )


def _rewrite(sql: str) -> tuple[str, tuple[str, ...]]:
    """The new text, and the literals in it that cannot follow."""
    pieces: list[str] = []
    literals: list[str] = []
    copied = position = 0
    while found := _TOKEN.search(sql, position):
        start, end = found.span()
        position, replacement = end, None
        if word := found["keyword"]:
            call = "()" if found["precision"] is None else ""
            replacement = f'pg_catalog."{word.lower()}"/*{word}*/{call}'
        elif found["deferred"]:
            replacement = "pg_catalog._hermetic_now_text()"
        elif found["literal"]:
            literals.append(found[0])
        elif found["comment"]:
            position = _end_of_comment(sql, start)
        elif tag := found["dollar"]:
            start, end = end, sql.find(tag, end)
            if end < 0:
                break
            position = end + len(tag)
            if found["code"] and _is_sql(sql, found.start(), start, position):
                replacement, within = _rewrite(sql[start:end])
                literals += within
        elif found["code"] and _is_sql(sql, start, found.start("quoted"), position):
            start, end = found.span("quoted")
            body, within = _rewrite(found["quoted"].replace("''", "'"))
            replacement = body.replace("'", "''")
            literals += within
        if replacement is not None:
            pieces += sql[copied:start], replacement
            copied = end
    return "".join((*pieces, sql[copied:])), tuple(literals)


_cached = lru_cache(maxsize=512)(_rewrite)


def _is_sql(sql: str, lead: int, start: int, end: int) -> bool:
    """Whether the routine whose body lies between `start` and `end` is in SQL or PL/pgSQL."""
    before = sql[max(lead - 2000, 0) : start].rpartition(";")[2]
    return not _OTHER_LANGUAGE.search(f"{before} {sql[end : end + 2000].partition(';')[0]}")


def _end_of_comment(sql: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)


def rewritten(sql: bytes) -> tuple[bytes, tuple[str, ...]]:
    """As `follow`, leaving the verdict on the literals to the caller."""
    text, literals = _rewrite(sql.decode("latin-1"))
    return text.encode("latin-1"), literals
