"""A statement without its values, and what it looks rows up by."""

import re
from functools import lru_cache

_VALUE = re.compile(
    r"""("[^"]*")|--[^\n]*|/\*.*?\*/|(\b[eE]'(?:[^'\\]|\\.|'')*+'|'(?:[^']|'')*+'|\$(\w*)\$.*?\$\3\$"""
    r"""|%(?:\(\w+\))?[sbt]|\$\d+|(?<![\w$])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?\b)""",
    re.S,
)
_LIST = re.compile(r"\?(?:::\w+)?(?:, ?\?(?:::\w+)?)+")
_ROWS = re.compile(r"\(\?\)(?:, ?\(\?\))+")
_NAME = r'(?:"[^"]+"|[^\W\d][\w$]*+)'
_TABLE = re.compile(rf"\b(?:from|into|update) (?:only )?(?:({_NAME})\.)?({_NAME})(?!\(\?\))", re.I)
_LOOKUP = re.compile(
    rf"({_NAME}) ?(?:=|in\b) ?(?:any ?)?\(?\?|\?(?:::\w+)? ?= ?(?:{_NAME}\.)*({_NAME})", re.I
)


@lru_cache(2048)
def shape(sql: str) -> str:
    bare = _VALUE.sub(lambda found: found[1] or ("?" if found[2] else " "), sql)
    return _ROWS.sub("(?)", _LIST.sub("?", " ".join(bare.split())))


def tables(shaped: str) -> list[str]:
    """The app's own, not the catalog's."""
    found = ((schema.strip('"'), name.strip('"')) for schema, name in _TABLE.findall(shaped))
    return [n for s, n in found if s != "information_schema" and not (s or n).startswith("pg_")]


def lookups(shaped: str) -> list[str]:
    condition = re.split(r"\bwhere\b", shaped, maxsplit=1, flags=re.I)[1:]
    return [(left or right).strip('"') for left, right in _LOOKUP.findall("".join(condition))]


def reads(shaped: str) -> bool:
    return bool(re.match(r"\(*(select|with)\b", shaped, re.I))
