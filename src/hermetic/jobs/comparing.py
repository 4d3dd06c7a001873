"""How one run's effects differ from another's, generated ids and times aside."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from hermetic.effects import Effect

Masks = set[tuple[str, str]]
"""Labels, each with a field whose content is generated."""


class Difference(NamedTuple):
    effect: Effect
    how: str
    """One of "repeated", "different" and "missing"."""


def distinct(effects: Iterable[Effect]) -> list[Effect]:
    """One for each idempotency key."""
    found: dict[object, Effect] = {}
    for number, effect in enumerate(effects):
        found.setdefault((effect.label, effect.key) if effect.key else number, effect)
    return list(found.values())


def generated(one: Sequence[Effect], other: Sequence[Effect]) -> Masks | None:
    """What differs between two clean runs that had other seeds, sequences and instants.

    None if they did different things altogether.
    """
    if Counter(e.label for e in one) != Counter(e.label for e in other):
        return None
    ours, theirs = _columns(one), _columns(other)
    return {place for place in ours | theirs if ours[place] != theirs[place]}


def _columns(effects: Sequence[Effect]) -> defaultdict[tuple[str, str], Counter[str]]:
    found: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for effect in effects:
        for name, content in effect.fields.items():
            found[effect.label, name][repr(content)] += 1
    return found


def differences(
    clean: Sequence[Effect], other: Sequence[Effect], masks: Masks, excused: Iterable[str]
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
    ]


def _form(effect: Effect, masks: Masks, excused: Sequence[str]) -> object:
    parts = []
    for name, content in effect.fields.items():
        if f"{effect.target}.{name}" not in excused:
            hidden = isinstance(content, datetime) or (effect.label, name) in masks
            parts.append((name, "" if hidden and content is not None else repr(content)))
    if effect.kind == "update" and all(name in effect.source.key for name, _ in parts):
        return None
    return effect.label, frozenset(parts)


def covers(patterns: Mapping[str, str], effect: Effect) -> bool:
    names = (effect.label, effect.target, effect.shown)
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
