"""A statement without its values, and what it looks rows up by.

Values are found by Postgres's lexical rules, with no parser: one would cost more than the
statement, and would have to know each driver's placeholders and each extension's syntax.
"""

import re
from functools import lru_cache

# Text that is never closed runs to the end, so none of it is shown and the scan stays linear.
_TOKEN = re.compile(
    r"""(?=["'$%/.\d-]|[eEbBxXnNuU]['&]) (?:
      (?P<name> "[^"]*+"? )
    | (?P<line> --[^\n\r]*+ )
    | (?P<block> /\* )
    | (?P<percent> %% )
    | %(?:\([^()]*+\))?[sbt]\b
    | (?:(?<![\w$])(?:[bBxXnN]|[uU]&))? '(?>[^']++|'')*+'?
    | (?<![\w$]) (?:
          [eE]'(?>[^'\\]++|\\.|''|'[ \t]*+[\n\r]\s*+')*+'?
        | \$\d++
        | (?P<tag> \$\w*+\$ ) .*? (?:(?P=tag)|\Z)
        | 0[xXoObB][\da-fA-F_]++
        | (?:\d[\d_]*+\.?[\d_]*+|\.\d[\d_]*+) (?:[eE][-+]?\d++)?
    ))""",
    re.S | re.X,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
# Within a quoted name, these stand aside while the rest is tidied.
_MARKS = " \t\n\r?,()[]:-"
_HIDE = {ord(mark): 0xF0000 + n for n, mark in enumerate(_MARKS)}
_SHOW = {hidden: mark for mark, hidden in _HIDE.items()}

_NAME = r'(?:(?>"[^"]++")++|[^\W\d][\w$]*+)'
_TYPE = (
    rf"{_NAME}(?:\.{_NAME})?(?: precision| varying)?(?:\(\?(?:, \?)?\))?"
    r"(?: with(?:out)? time zone)?(?>\[\])*+"
)
_ROW = r"\((?>[^()]++|\((?>[^()]++|\([^()]*+\))*+\))*+\)"
_TIDYING = [
    (cue, re.compile(pattern, re.I), to)
    for cue, pattern, to in (
        ("", r" (?=[,)\]])|(?<=[(\[]) ", ""),
        (",", r",(?! )", ", "),
        ("-", r"([(\[,=<>] ?)- ?\?", r"\1?"),
        ("::", rf"\?(?> ?:: ?{_TYPE})++", "?"),
        (",", r"(?:(?<=[(\[])|(?<=, ))(?:null|true|false|default)(?=[,)\]])", "?"),
        ("?, ?", r"\?(?>, \?)++", "?"),
        ("), (", rf"({_ROW})(?>, \1)++", r"\1"),
    )
]
_SOURCE = re.compile(
    r"[()]|\b(?:distinct from|(?:for|do|key) update)\b|(?<=extract\()\w+ from\b"
    rf"|\b(from|join|into|update) (?:only )?(?:({_NAME})\.)?({_NAME})(?=(\(?))|{_NAME}",
    re.I,
)
_COMMON = re.compile(rf"({_NAME}) ?(?:\([^()]*+\))? as (?:(?:not )?materialized )?\(|{_NAME}", re.I)
_LOOKUP = re.compile(
    rf"({_NAME}) ?(?:=|in\b) ?(?:any ?)?\(?(?:array\[)?\?|\? ?= ?(?:{_NAME}\.)*({_NAME})|{_NAME}",
    re.I,
)


def text(sql: str | bytes) -> str:
    return sql.decode(errors="replace") if isinstance(sql, bytes) else sql


@lru_cache(2048)
def shape(sql: str | bytes) -> str:
    """Each value is `?`, and so is a list of them. Rows that are alike are one row."""
    shaped = " ".join(_without_values(text(sql)).split())
    for cue, pattern, to in _TIDYING:
        if cue in shaped:
            shaped = pattern.sub(to, shaped)
    return shaped if shaped.isascii() else shaped.translate(_SHOW)


def _without_values(sql: str) -> str:
    parts, at = [], 0
    while found := _TOKEN.search(sql, at):
        parts.append(sql[at : found.start()])
        at, kind = found.end(), found.lastgroup
        if kind in ("name", "percent"):
            parts.append(found[0].translate(_HIDE))
        else:
            parts.append(" " if kind in ("line", "block") else "?")
        depth = int(kind == "block")
        while depth:  # Comments nest.
            edge = _COMMENT_EDGE.search(sql, at)
            at, depth = (
                (edge.end(), depth + (1 if edge[0] == "/*" else -1)) if edge else (len(sql), 0)
            )
    return "".join(parts) + sql[at:]


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()


@lru_cache(2048)
def tables(shaped: str) -> tuple[str, ...]:
    """The app's own, not the catalog's, and those of the outermost query first."""
    found, depth = [], 0
    common = {_unquoted(name) for name in _COMMON.findall(shaped)}
    for match in _SOURCE.finditer(shaped):
        depth += (match[0] == "(") - (match[0] == ")")
        if match[1] and (match[1].lower() == "into" or not match[4]):
            schema, name = _unquoted(match[2] or ""), _unquoted(match[3])
            catalog = schema == "information_schema" or (schema or name).startswith("pg_")
            if not catalog and (schema or (name not in common and name != "lateral")):
                found.append((depth, name))
    return tuple(name for _, name in sorted(found, key=lambda each: each[0]))


def lookups(shaped: str) -> list[str]:
    condition = re.split(r"\bwhere\b", shaped, maxsplit=1, flags=re.I)[1:]
    pairs = _LOOKUP.findall("".join(condition))
    return [_unquoted(left or right) for left, right in pairs if left or right]


def reads(shaped: str) -> bool:
    if re.match(r"\(*with\b", shaped, re.I):
        return not re.search(r"[()] ?(?:insert|update|delete|merge) ", shaped, re.I)
    return bool(re.match(r"\(*(?:select|table)\b", shaped, re.I))


def is_batch(sql: str | bytes) -> bool:
    """Whether it writes several rows already, as one page of a bulk insert does."""
    bare = _without_values(text(sql))
    return bool(re.search(r"\)\s*,\s*\(|\bunnest\s*\(|^\s*copy\b", bare, re.I))
