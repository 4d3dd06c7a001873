"""How one run's effects differ from another's, generated ids and times aside."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from hermetic.effects import Effect

_Place = tuple[str, object, str]
"""A label, the row, path or key if every run has that one, and a field."""
_Word = tuple[int, int]
"""How many words a text has, and which of them this is."""
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?|\d\d:\d\d(?::\d\d)?|\b1\d{9}(?:\d{3}|\.\d+)?\b"
)
_SLACK = timedelta(minutes=1)


class Difference(NamedTuple):
    effect: Effect
    how: str
    """One of "repeated", "different" and "missing"."""


@dataclass
class Masks:
    """What is generated, as narrowly as two clean runs show it."""

    subjects: set[tuple[str, object]] = field(default_factory=set)
    fields: set[_Place] = field(default_factory=set)
    optional: set[_Place] = field(default_factory=set)
    """Those in which one of the runs happened to write what was there."""
    words: dict[_Place, set[_Word]] = field(default_factory=dict)
    times: set[_Place] = field(default_factory=set)
    """Those that do not simply follow the clock."""

    def place(self, effect: Effect, name: str) -> _Place:
        known = (effect.label, effect.subject) in self.subjects
        return effect.label, effect.subject if known else None, name


def distinct(effects: Iterable[Effect]) -> list[Effect]:
    """One for each idempotency key. A call that says something else, times aside, is no repeat."""
    found: dict[object, Effect] = {}
    for number, effect in enumerate(effects):
        said = effect.key and effect.kind != "enqueue" and _TIME.sub("", repr(effect.fields))
        found.setdefault((effect.label, effect.key, said) if effect.key else number, effect)
    return list(found.values())


def generated(one: Sequence[Effect], other: Sequence[Effect], shift: timedelta) -> Masks | None:
    """What differs between two clean runs that had other seeds, sequences and instants.

    None if they did different things altogether. An update may be in one alone: on a frozen clock,
    setting a row's time can leave it as it was.
    """
    labels = [Counter(e.label for e in run if e.kind != "update") for run in (one, other)]
    if labels[0] != labels[1]:
        return None
    first, second = ({(e.label, e.subject) for e in run} for run in (one, other))
    updated = {(e.label, e.subject) for e in (*one, *other) if e.kind == "update"}
    masks = Masks((first & second) | updated)
    ours, theirs = _columns(one, masks), _columns(other, masks)
    for place in ours | theirs:
        if Counter(map(repr, ours[place])) == Counter(map(repr, theirs[place])):
            continue
        a, b = _words(ours[place]), _words(theirs[place])
        if a and {at: n.total() for at, n in a.items()} == {at: n.total() for at, n in b.items()}:
            masks.words[place] = {at for at in a if a[at] != b[at]}
        else:
            masks.fields.add(place)
            if not (ours[place] and theirs[place]):
                masks.optional.add(place)
    masks.times = {masks.place(e, name) for e, name in _drifted(one, other, shift + _SLACK)}
    return masks


def _columns(effects: Sequence[Effect], masks: Masks) -> defaultdict[_Place, list[Any]]:
    found: defaultdict[_Place, list[Any]] = defaultdict(list)
    for effect in effects:
        for name, content in effect.fields.items():
            found[masks.place(effect, name)].append(content)
    return found


def _words(texts: Sequence[Any]) -> dict[_Word, Counter[str]]:
    found: defaultdict[_Word, Counter[str]] = defaultdict(Counter)
    if all(text is None or isinstance(text, str) for text in texts):
        for words in (text.split() for text in texts if text):
            for at, word in enumerate(words):
                found[len(words), at][word] += 1
    return found


def _drifted(
    one: Sequence[Effect], other: Sequence[Effect], most: timedelta
) -> Iterator[tuple[Effect, str]]:
    """The times that lie further apart than the runs did, as an expiry that was extended twice."""
    ours, theirs = _times(one), _times(other)
    for place in ours | theirs:
        name, pair = place[2], (ours[place], theirs[place])
        effect = (pair[1] or pair[0])[0]
        unchanged = [effect.source.before.get(name)] if effect.kind == "update" else []
        a, b = (sorted(e.fields[name] for e in side) or unchanged for side in pair)
        if len(a) == len(b) and any(
            isinstance(x, datetime) and isinstance(y, datetime) and abs(x - y) > most
            for x, y in zip(a, b, strict=True)
        ):
            yield effect, name


def _times(effects: Sequence[Effect]) -> defaultdict[_Place, list[Effect]]:
    found: defaultdict[_Place, list[Effect]] = defaultdict(list)
    for effect in effects:
        for name, content in effect.fields.items():
            if isinstance(content, datetime) and effect.kind in ("insert", "update"):
                row = effect.subject if effect.kind == "update" else None
                found[effect.label, row, name].append(effect)
    return found


def differences(
    clean: Sequence[Effect],
    other: Sequence[Effect],
    masks: Masks,
    excused: Iterable[str],
    elapsed: timedelta,
) -> list[Difference]:
    """`excused` may name columns, as "orders.attempts", that are not compared."""
    columns = tuple(excused)

    def forms(effects: Sequence[Effect]) -> list[tuple[object, Effect]]:
        return [(form, e) for e in effects if (form := _form(e, masks, columns))]

    wanted, got = forms(clean), forms(other)
    expected, counts = Counter(form for form, _ in wanted), Counter(form for form, _ in got)
    extra = {form: effect for form, effect in got if counts[form] > expected[form]}
    changed = {effect.label for form, effect in extra.items() if not expected[form]}
    absent = {form: effect for form, effect in wanted if counts[form] < expected[form]}
    return [
        *(
            Difference(e, "repeated" if expected[form] else "different")
            for form, e in extra.items()
        ),
        *(Difference(e, "missing") for e in absent.values() if e.label not in changed),
        *(
            Difference(e, "different")
            for e, name in _drifted(clean, other, elapsed + _SLACK)
            if masks.place(e, name) not in masks.times and f"{e.target}.{name}" not in columns
        ),
    ]


def _form(effect: Effect, masks: Masks, excused: Sequence[str]) -> object:
    parts = []
    before = effect.source.before if effect.kind == "update" else {}
    for name, content in effect.fields.items():
        if f"{effect.target}.{name}" in excused:
            continue
        place = masks.place(effect, name)
        is_time = isinstance(content, datetime)
        if content is not None and (is_time or place in masks.fields):
            if (
                not (is_time or place in masks.optional)
                or not before
                or before.get(name, "") is None
            ):
                parts.append((name, ""))
        elif isinstance(content, str) and (hidden := masks.words.get(place)):
            words = content.split()
            kept = ("" if (len(words), at) in hidden else word for at, word in enumerate(words))
            parts.append((name, repr(list(kept))))
        else:
            parts.append((name, repr(content)))
    if effect.kind == "update" and all(name in effect.source.key for name, _ in parts):
        return None
    return effect.label, frozenset(parts)


def covers(patterns: Mapping[str, str], effect: Effect) -> bool:
    names = (effect.label, effect.target, effect.shown)
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
