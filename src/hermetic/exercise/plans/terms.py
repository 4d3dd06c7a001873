"""Read the conditions in a plan. Postgres prints them in full parentheses, each column as alias.name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_NAME = r'(?:"(?>[^"]|"")++"|[^\W\d][\w$]*+)'
_STRING = r"'(?>[^']|'')*+'"
_COLUMN = re.compile(rf"{_STRING}|::(?:{_NAME}\.)?{_NAME}|({_NAME})\.({_NAME})(?!\()|{_NAME}")
_PART = re.compile(rf'{_STRING}|"[^"]*+"|[()\[\]]| (?:AND|OR|[-+*/<>=~!@#%^&|?]++) ')
_AS_TEXT = re.compile(rf"(?<![\w\"])\(({_NAME})\)::(?:text|bpchar)\b(?!\[)")
_INDEXABLE = re.compile(rf"(?:lower|upper)\({_NAME}\)|{_NAME}(?: ->>? {_STRING}::text)?")
_KINDS = {
    "=": "equal",
    **dict.fromkeys(("<", "<=", ">", ">="), "range"),
    **dict.fromkeys(("~~", "~~*"), "pattern"),
    **dict.fromkeys(("@>", "?", "?|", "?&", "@@"), "contains"),
}


@dataclass(frozen=True)
class Term:
    """A comparison of one table's column with something that does not depend on that table."""

    alias: str
    column: str
    key: str
    """The column's side as an index would have it, such as `lower(email)`."""
    kind: str
    """One of "equal", "among", "range", "prefix", "pattern" and "contains"."""
    others: frozenset[str]
    """The aliases on the other side."""
    cast: str = ""
    """The key with its cast to text, if it had one. That is free for a string, and for no other."""

    @property
    def is_plain(self) -> bool:
        return bool(re.fullmatch(_NAME, self.key))

    @property
    def is_indexable(self) -> bool:
        """Whether the key is known to be immutable, as an index needs."""
        return bool(_INDEXABLE.fullmatch(self.key))


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def columns(text: str) -> list[tuple[str, str]]:
    return [(unquoted(alias), unquoted(name)) for alias, name in _COLUMN.findall(text) if alias]


def key(text: str) -> str:
    """Without aliases, and without the cast that Postgres puts on each varchar."""
    return bare(_AS_TEXT.sub(r"\1", _unqualified(text)))


def _unqualified(text: str) -> str:
    return _COLUMN.sub(lambda found: found[2] or found[0], text)


def _outermost(text: str) -> Iterator[re.Match[str]]:
    """Each operator outside all parentheses, and each parenthesis that closes the last."""
    depth = 0
    for part in _PART.finditer(text):
        depth += (part[0] in "([") - (part[0] in ")]")
        if not depth and part[0][0] in " )":
            yield part


def bare(text: str) -> str:
    while text.startswith("(") and next(_outermost(text)).end() == len(text):
        text = text[1:-1]
    return text


def split(text: str, word: str) -> list[str]:
    """The operands of AND, or of OR, however they nest."""
    text = bare(text)
    cuts = [part for part in _outermost(text) if part[0] == f" {word} "]
    if not cuts:
        return [text]
    starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), None]
    return [each for a, b in zip(starts, ends, strict=True) for each in split(text[a:b], word)]


def of(comparison: str) -> Iterator[Term]:
    """One for a filter, two for a join, and none for what no index narrows, such as <> or NOT."""
    operators = [part for part in _outermost(comparison) if part[0] != ")"]
    if len(operators) != 1 or not (kind := _KINDS.get(operators[0][0].strip())):
        return
    left, right = comparison[: operators[0].start()], comparison[operators[0].end() :]
    sides = [(left, right), (right, left)] if kind in ("equal", "range") else [(left, right)]
    if right.startswith("ALL ") or (right.startswith("ANY ") and kind != "equal"):
        return
    if right.startswith("ANY "):
        kind, sides = "among", sides[:1]
    elif operators[0][0] == " ~~ " and re.match(r"'[^%_']", right):
        kind = "prefix"
    for own, other in sides:
        named, others = set(columns(own)), frozenset(alias for alias, _ in columns(other))
        # From Postgres 17 a subquery's result is printed as (InitPlan 1).col1, with no alias.
        if len(named) == 1 and "SubPlan" not in comparison:
            ((alias, column),) = named
            if alias not in others:
                cast = bare(_unqualified(own)) if _AS_TEXT.search(_unqualified(own)) else ""
                yield Term(alias, column, key(own), kind, others, cast)
