"""Rewrite CURRENT_TIMESTAMP and its kin, which call no function, into calls that follow the clock.

dials.sql defines those functions, and turns them back into keywords where definitions are printed.
"""

import os
import re
import time
from datetime import timedelta
from functools import lru_cache, partial
from typing import AnyStr

from hermetic import callsite, instants, ledger
from hermetic.determinism import wallclock
from hermetic.errors import HermeticError

_HINTS = ("current_", "localtime", "'now", "'today", "'tomorrow", "'yesterday")
_LONGEST_CACHED = 10_000

# Letters, digits, _, $ and all beyond ASCII. Listed as a range, those take 40 ms to compile.
_NAME = r"^\x00-#%-/:-@\[-^`{-\x7f"
_KEYWORD = rf"(?:current_(?:timestamp|date|time)|localtime(?:stamp)?)(?![{_NAME}])"
_WORD = r"'(?P<word>now|today|tomorrow|yesterday)(?:\(\))?(?P<hour> [0-9:]+)?'"
_MOMENT = re.sub(r"P<\w+>", ":", _WORD).replace(" ", "[ ]") + "(?!')"
_TYPE = r"(?:timestamp|time|date)(?:tz)?\b"
_GAP = r"(?>\s|--[^\n]*+|/\*[^*]*+\*/)*+"
_TOKEN = rf"""(?isx)
      (?P<deferred> 'now'::text (?=\)?::{_TYPE}) )
    | (?P<literal> {_MOMENT}\s*(?: ::\s*{_TYPE} | at\s+time\s+zone | (?:<=?|>=?)(?![<>@]) )
        | \bcast\(\s*{_MOMENT}\s*as\s+{_TYPE} | \bdefault\s*'now\(\)'
        | (?: \b{_TYPE}(?:\(\d\))?(?:\s+with(?:out)?\s+time\s+zone)? | \bdate\( | \bbetween
            | (?<![-<>@\#=|&])[<>]=? )\s*{_MOMENT} (?:\s*and\s*{_MOMENT})? )
    | (?P<code> \b(?:as|do(?:\s+language\s+\w+)?)\b{_GAP} )?
      (?: (?P<dollar> (?<![{_NAME}])\$(?:[^\W\d]\w*)?\$ ) | '(?P<quoted>(?>[^']|'')*+)' )
    | (?<![{_NAME}])e'(?>[^'\\]|\\.|'')*+'
    | "[^"]*+" | --[^\n]*+ | (?P<comment> /\* )
    # Where the word is a label, a placeholder or a PL/pgSQL variable.
    | (?: \b(?:as|into|declare)\s | [.;] | %\( ){_GAP}{_KEYWORD}
    | (?<![{_NAME}]) (?P<keyword> {_KEYWORD} ) (?!\s*:=) (?P<precision> (?=\s*\() )?
"""
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_LANGUAGE = re.compile(r"""\blanguage\s+['"]?(\w+)""", re.I)
_DAYS = {"today": 0, "tomorrow": 1, "yesterday": -1}
_MIGRATING = "HERMETIC_READS" in os.environ


def follow(sql: AnyStr, *, migrating_at: int | None = None) -> AnyStr:
    """The statement to send in its place. Raises for a form that would read real time.

    A migration is history, and runs on a frozen clock, so there such a form becomes a constant.
    """
    __tracebackhide__ = True
    text = sql if isinstance(sql, str) else sql.decode("latin-1")
    if not any(map(text.lower().__contains__, _HINTS)):
        return sql
    if _MIGRATING and migrating_at is None and not wallclock.is_real():
        migrating_at = time.time_ns() // 1000
    rewrite = _cached if len(text) <= _LONGEST_CACHED else _rewrite
    rewritten, literals = rewrite(text, migrating_at)
    if literals and not wallclock.is_real():
        raise ledger.record(_unfollowed(literals[0]))
    return rewritten if isinstance(sql, str) else rewritten.encode("latin-1")


def _unfollowed(literal: str) -> HermeticError:
    return HermeticError(
        "X_CLOCK_UNFOLLOWED",
        f"Postgres reads {literal} from the real clock, which no setting can move",
        "write now(), current_date or current_date + 1 instead; or for real time, mark the test "
        '@pytest.mark.clock("real") or set clock = "real" under [tool.hermetic]',
        at=callsite.calling_line(),
    )


def _rewrite(sql: str, at: int | None) -> tuple[str, tuple[str, ...]]:
    """The new text, and the literals in it that cannot follow."""
    pieces: list[str] = []
    literals: list[str] = []
    copied = position = 0
    token = re.compile(_TOKEN)  # Not on import, since most suites never get here.
    while found := token.search(sql, position):
        start, end = found.span()
        position, replacement = end, None
        if word := found["keyword"]:
            call = "()" if found["precision"] is None else ""
            replacement = f'pg_catalog."{word.lower()}"/*{word}*/{call}'
        elif found["deferred"]:
            replacement = "pg_catalog._hermetic_now_text()"
        elif found["literal"] and at is not None:
            replacement = re.sub(_WORD, partial(_constant, at), found[0], flags=re.I)
        elif found["literal"]:
            literals.append(found[0])
        elif found["comment"]:
            position = _end_of_comment(sql, start)
        elif tag := found["dollar"]:
            start, end = end, sql.find(tag, end)
            if end < 0:
                break
            position = end + len(tag)
            if found["code"] and _is_sql(sql, found, position):
                replacement, within = _rewrite(sql[start:end], at)
                literals += within
        elif found["code"] and _is_sql(sql, found, position):
            start, end = found.span("quoted")
            body, within = _rewrite(found["quoted"].replace("''", "'"), at)
            replacement = body.replace("'", "''")
            literals += within
        if replacement is not None:
            pieces += sql[copied:start], replacement
            copied = end
    return "".join((*pieces, sql[copied:])), tuple(literals)


_cached = lru_cache(maxsize=512)(_rewrite)


def _constant(at: int, found: re.Match[str]) -> str:
    now, days = instants.as_datetime(at), _DAYS.get(found["word"].lower())
    return f"'{now}'" if days is None else f"'{now.date() + timedelta(days)}{found['hour'] or ''}'"


def _is_sql(sql: str, body: re.Match[str], end: int) -> bool:
    """Whether the routine whose body begins at this match and ends at `end` is SQL or PL/pgSQL."""
    after = f"{body['code']} {sql[end : end + 2000].partition(';')[0]}"
    if body["code"].lower().startswith("do"):
        return all(name.lower() == "plpgsql" for name in _LANGUAGE.findall(after))
    before = sql[max(body.start() - 2000, 0) : body.start()].rpartition(";")[2]
    return any(name.lower() in ("sql", "plpgsql") for name in _LANGUAGE.findall(before + after))


def _end_of_comment(sql: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)
