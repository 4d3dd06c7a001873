"""Candidates for one string or number, best first. The schema has the last word on each."""

import base64
import math
import re
import string
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import lru_cache
from random import Random
from typing import Any

from hermetic.api.draws.files import file
from hermetic.api.operations import Schema
from hermetic.factories import patterns, values

LONGEST = 65_536
_LONG = 3_000  # Past any usual varchar, and past what one entry of a B-tree index can hold.
_LETTERS = (string.ascii_lowercase * 10)[:256].encode()
_TEXTS = {"nul": "a\0b", "multibyte": "é漢😀ß", "marks": "a'\"%_\\<&{ ;", "blank": " "}
_NUMBERS = {"nul": 2**31, "multibyte": 0, "marks": -1, "blank": 2**31 - 1}
_TEXTS["awkward"], _NUMBERS["awkward"] = _TEXTS["marks"] + _TEXTS["multibyte"], 0
_FORMATS = {
    **dict.fromkeys(("email", "idn-email"), "sample{n}@example.com"),
    **dict.fromkeys(("uri", "url", "iri", "uri-reference"), "https://example.com/sample{n}"),
    **dict.fromkeys(("iri-reference", "uri-template"), "https://example.com/sample{n}"),
    **dict.fromkeys(("hostname", "idn-hostname"), "sample{n}.example.com"),
    **dict.fromkeys(("ipv4", "ipvanyaddress"), "192.0.2.{n}"),
    **dict.fromkeys(("decimal", "relative-json-pointer"), "{n}"),
    **{"ipv6": "2001:db8::{n}", "duration": "P{n}D", "json-pointer": "/{n}", "time": "09:00:00Z"},
    **{"json-string": '{{"n": {n}}}', "phone": "+120255501{n:02}", "color": "#3366{n:02}"},
}
_BY_NAME = {
    r"e_?mail(_address|_to)?s?$": _FORMATS["email"],
    r"(^|_)(ur[li]|link|website)s?$": _FORMATS["uri"],
    r"passw|passphrase": "Quiet-harbour-7{n}",
    r"phone|mobile": _FORMATS["phone"],
    r"colou?r$": _FORMATS["color"],
    r"time_?zone|^tz$": "UTC",
    r"currency": "USD",
    r"country": "US",
    r"language|locale": "en",
}
_MOMENTS = {"date": r"(^|_)date($|_)", "date-time": r"_at$"}


def strings(rules: Schema, name: str, mood: str, n: int, random: Random) -> Iterator[Any]:
    """`n` counts from 1, and tells the members of one list apart."""
    form, media = rules.get("format"), rules.get("contentMediaType", "")
    low, high = rules.get("minLength", 0), rules.get("maxLength", math.inf)
    if low > LONGEST:
        return
    if form in ("byte", "base64") or rules.get("contentEncoding") == "base64":
        yield base64.b64encode(file(f"{name} {media}")).decode()
    if form == "binary" or media == "application/octet-stream":
        yield file(f"{name} {media}")
    if formatted := _formatted(form, name, n):
        yield formatted
    size = int({"low": low, "high": min(high, LONGEST) if high < math.inf else _LONG}.get(mood, -1))
    if size >= 0:
        size = max(size, low)
        yield random.randbytes(size).translate(_LETTERS).decode()
        yield from _matching(rules, n, size)
    elif mood in _TEXTS:
        yield _fitted(_TEXTS[mood], low, high)
    yield from _suggested(rules, str, n)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    yield from (made.format(n=n) for word, made in _BY_NAME.items() if re.search(word, words))
    yield from (_formatted(f, words, n) for f, word in _MOMENTS.items() if re.search(word, words))
    yield _fitted(f"sample{n}", low, high)
    yield from _matching(rules, n, max(low, 1))
    yield _fitted(str(n), low, high)


def _formatted(form: str | None, name: str, n: int) -> str | None:
    if form in ("date", "date-time"):
        days = -9_000 if "birth" in name else 2 if re.search("end|until|expir|to_", name) else 0
        moment = datetime.now(UTC).replace(minute=0) + timedelta(days=days + n - 1, hours=1)
        return moment.strftime("%Y-%m-%d" if form == "date" else "%Y-%m-%dT%H:%M:00Z")
    if form and form.startswith("uuid"):
        made = values.uuid(n, name)
        return made[:14] + (form[4:] or "4") + made[15:]
    return _FORMATS.get(form or "", "").format(n=n)


def _fitted(text: str, low: int, high: float) -> str:
    return text.ljust(low, "x")[max(0, len(text) - int(min(high, LONGEST))) :]


def _suggested(rules: Schema, kind: Any, n: int) -> list[Any]:
    examples = rules.get("examples")
    given = [
        *(examples if isinstance(examples, list) else ()),
        *map(rules.get, ("example", "default")),
    ]
    return [each for each in given if each and n == 1 and isinstance(each, kind)]


def _matching(rules: Schema, n: int, size: int) -> Iterator[str]:
    if "pattern" not in rules:
        return
    for ordinal in (n, n + 1, n + 7_919**9):
        yield from (walks := _walks(rules["pattern"], ordinal, size))
        for walk in walks[:2]:
            yield from (walk.ljust(size, walk[-1:] or "a"), walk.rjust(size, walk[:1] or "a"))
    yield from ("Aa1!".ljust(size, "a"), "Sample-1".ljust(size, "a"))  # For lookaheads.


@lru_cache(maxsize=1024)
def _walks(pattern: str, ordinal: int, size: int) -> list[str]:
    """Those nearest to `size` first."""
    if (parsed := patterns.parse(pattern)) is None:
        return []
    walks = [patterns.sample(parsed, ordinal, repeats) for repeats in (0, 1, 2, 3, 4, 8)]
    at_4, at_8 = map(len, walks[-2:])
    if at_8 < size and at_8 <= 3 * at_4:  # One repeat inside another would multiply.
        needed = 8 + 4 * (size - at_8) // max(at_8 - at_4, 4)
        walks += [patterns.sample(parsed, ordinal, repeats) for repeats in (needed, needed + 1)]
    return sorted(dict.fromkeys(walks), key=lambda walk: abs(len(walk) - size))


def numbers(rules: Schema, whole: bool, mood: str, n: int) -> Iterator[int | float]:
    bits = {"int32": 31, "int64": 63}.get(rules.get("format", ""))
    step = Fraction(str(rules.get("multipleOf", 1 if whole else 0)))
    step = Fraction(step.numerator) if whole else step
    low = max(_limits(rules, "minimum", step, 1), default=-(2**bits) if bits else -math.inf)
    high = min(_limits(rules, "maximum", step, -1), default=2**bits - 1 if bits else math.inf)
    # With no bound, one step past what a column of four or of eight bytes can hold.
    ends = {
        "low": low if low > -math.inf else -(2**31) - 1,
        "high": high if high < math.inf else 2**63,
    }
    wanted = [(_NUMBERS | ends)[mood]] if mood in _NUMBERS | ends else []
    if mood == "blank" and not whole:
        wanted.insert(0, 0.001)
    wanted += _suggested(rules, int | float, n)
    unit = step or 1
    wanted += [max(low, unit) + (n - 1) * unit, high - (n - 1) * unit, (low + high) / 2, 0]
    for each in filter(math.isfinite, wanted):
        near = Fraction(min(max(each, low), high))
        for value in (
            (math.floor(near / step) * step, math.ceil(near / step) * step) if step else (near,)
        ):
            yield int(value) if value.denominator == 1 else float(value)


def _limits(rules: Schema, keyword: str, step: Fraction, inwards: int) -> Iterator[Any]:
    if keyword in rules:
        yield Fraction(str(rules[keyword]))
    if (edge := rules.get(f"exclusive{keyword.title()}")) is not None:
        if step:
            yield (math.floor(Fraction(str(edge)) / step * inwards) + 1) * step * inwards
        else:
            yield Fraction(edge + inwards * max(1e-6, math.ulp(edge)))
