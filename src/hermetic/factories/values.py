"""A value of any type, as the text that Postgres reads, made from an ordinal and a stem."""

import json
import re
import string
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum
from hashlib import blake2b
from ipaddress import IPv4Address
from typing import Any
from uuid import UUID

from pg8000.converters import PY_TYPES, make_param

from hermetic.database.catalog import Column, Type
from hermetic.determinism.randomness import derive

Maker = Callable[[int, str], str]
"""Takes the row's ordinal, from 1, and the letters that tell one column's values from another's."""

_HEADER = 4  # Postgres adds this to the length or precision in a type modifier.
_DIGITS = string.digits + string.ascii_lowercase
_LARGEST = {"int2": 2**15 - 1, "int4": 2**31 - 1, "int8": 2**63 - 1}
_FORMS = {
    **dict.fromkeys(("float4", "float8", "money", "oid", "xid8", "cube", "seg"), "{n}"),
    **dict.fromkeys(("tsvector", "tsquery", "ltree", "lquery", "bytea"), "{stem}{n}"),
    **{"interval": "{n} days", "xml": "<a>{stem}{n}</a>", "hstore": "n=>{n}", "pg_lsn": "0/{n}"},
    **{
        "point": "({n},0)",
        "line": "{{1,1,{n}}}",
        "lseg": "(0,0),({n},1)",
        "circle": "<({n},0),0.4>",
    },
    **{"box": "({n},0),({n}.5,1)", "path": "(0,0),({n},1)", "polygon": "({n},0),({n},1),({n}.5,0)"},
    "jsonpath": "$[{n}]",
}
_SHAPES = {
    "point": "({0})",
    "linestring": "({0},{1})",
    "polygon": "(({0},{1},{2},{0}))",
    "geometrycollection": " EMPTY",
}


def stem(*parts: object, letters: int = 6) -> str:
    number = derive(*parts)
    return "".join(string.ascii_lowercase[number // 26**place % 26] for place in range(letters))


def uuid(n: int, stem: str) -> str:
    return str(UUID(bytes=blake2b(f"{stem}{n}".encode(), digest_size=16).digest(), version=4))


def longest(kind: Type, modifier: int) -> int | None:
    limited = kind.name in ("varchar", "bpchar") and modifier > _HEADER
    return modifier - _HEADER if limited else {"name": 63, "char": 1}.get(kind.name)


def largest(kind: Type) -> int | None:
    return _LARGEST.get(kind.name)


def pool(kind: Type) -> Sequence[str]:
    """All the values of a type that has few."""
    return ("false", "true") if kind.name == "bool" else kind.labels


def turn(n: int, stem: str, size: int) -> int:
    """Each in order once, and then at random, so that several such columns meet in every way."""
    return n - 1 if n <= size else derive(n, stem) % size


def array(elements: Sequence[str]) -> str:
    return "{" + ",".join(map(_quoted, elements)) + "}"


def maker(kind: Type, modifier: int, cast: str, epoch: datetime) -> Maker | None:
    """None for a type that we do not know."""
    name = kind.name
    if options := pool(kind):
        return lambda n, stem: options[turn(n, stem, len(options))]
    if kind.category == "S" or name == "char":
        return _text(longest(kind, modifier))
    if limit := largest(kind):
        return lambda n, _: str((n - 1) % limit + 1)
    if name == "numeric":
        return _numeric(modifier)
    if form := _FORMS.get(name):
        return lambda n, stem: form.format(n=n, stem=stem)
    if kind.inner:
        return _container(kind, maker(kind.inner, max(modifier, kind.inner.modifier), cast, epoch))
    if kind.kind == "c":
        return lambda n, stem: "(" + "," * (kind.fields - 1) + ")"
    if name in ("geometry", "geography"):
        return _shape(cast)
    size = max(modifier, 1)
    others: dict[str, Maker] = {
        "uuid": uuid,
        "json": lambda n, _: f'{{"n": {n}}}',
        "date": lambda n, _: str(epoch.date() + timedelta(days=(n - 1) % 2_000_000)),
        "timestamp": lambda n, _: str(epoch + timedelta(seconds=n - 1)),
        "time": lambda n, _: str((epoch + timedelta(seconds=n - 1)).timetz()),
        "inet": lambda n, _: str(IPv4Address("10.0.0.0") + n % 2**24),
        "macaddr": lambda n, _: f"02{n:010x}",
        "bit": lambda n, _: f"{n % 2**size:0{size}b}",
        "varbit": lambda n, _: f"{n:b}"[-size if modifier > 0 else 0 :],
        "vector": lambda n, _: str([n, *[1] * (size - 1)]),
        "sparsevec": lambda n, _: f"{{1:{n}}}/{size}",
    }
    alike = {"jsonb": "json", "cidr": "inet", "macaddr8": "macaddr", "halfvec": "vector"}
    return others.get(alike.get(name, name.removesuffix("tz")))


def _text(limit: int | None) -> Maker:
    def make(n: int, stem: str) -> str:
        if limit is None:
            return f"{stem}{n}"
        if (room := limit - len(str(n))) > 0:
            return f"{stem[:room]}{n}"
        return "".join(_DIGITS[n // 36**place % 36] for place in reversed(range(limit)))

    return make


def _numeric(modifier: int) -> Maker:
    if modifier < _HEADER:
        return lambda n, _: str(n)
    precision, scale = divmod(modifier - _HEADER, 1 << 16)
    scale = (scale ^ 1024) - 1024  # Eleven bits with a sign.
    whole = 10 ** max(precision - scale, 0) if scale >= 0 else 0
    return lambda n, _: str(n if n < whole else Decimal(n % 10**precision).scaleb(-scale))


def _container(kind: Type, inner: Maker | None) -> Maker | None:
    if inner is None:
        return None
    if kind.kind == "r":  # Those of different rows do not overlap.
        return lambda n, stem: f"[{_quoted(inner(2 * n - 1, stem))},{_quoted(inner(2 * n, stem))})"
    if kind.kind == "m":
        return lambda n, stem: "{" + inner(n, stem) + "}"
    return lambda n, stem: array([inner(n, stem)])


def _shape(cast: str) -> Maker:
    declared = re.search(r"\((multi)?(\w+?)(zm|z|m)?(?:,(\d+))?\)", cast.lower())
    multi, name, more, system = declared.groups("") if declared else ("",) * 4
    name = name if name in _SHAPES else "point"
    form = f"({_SHAPES[name]})" if multi else _SHAPES[name]
    start = f"{system and f'SRID={system};'}{multi}{name} {more}".upper()

    def make(n: int, _: str) -> str:
        x, rest = n % 90_000 / 1000, " 0" * len(more)
        return start + form.format(f"{x} 0{rest}", f"{x} 1{rest}", f"{x + 1} 1{rest}")

    return make


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def encode(column: Column, value: Any) -> str | None:
    """A Python value as text for this column."""
    name = column.type.name
    if value is None:
        return None
    if name in ("json", "jsonb"):
        return json.dumps(value, default=str)
    if isinstance(value, Enum):
        return encode(column, value.value)
    if isinstance(value, str):
        return str(value)
    if name == "hstore":
        pairs = ((_quoted(key), to is not None and _quoted(str(to))) for key, to in value.items())
        return ",".join(f"{key}=>{to or 'NULL'}" for key, to in pairs)
    if column.type.kind == "r":
        return _range(value)
    if name.endswith("vec") or name == "vector":
        return str(list(map(float, value)))
    is_bytes = isinstance(value, memoryview)
    return str(make_param(PY_TYPES, bytes(value) if is_bytes else value))


def _range(value: Any) -> str:
    """A pair, or the range of any driver or ORM."""
    if getattr(value, "isempty", False) or getattr(value, "is_empty", False):
        return "empty"
    ends = value if isinstance(value, tuple | list) else (value.lower, value.upper)
    lower, upper = ("" if end is None else _quoted(str(end)) for end in ends)
    bounds = getattr(value, "bounds", None) or getattr(value, "_bounds", "[)")
    return f"{bounds[0]}{lower},{upper}{bounds[1]}"
