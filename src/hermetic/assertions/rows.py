"""Assert that two rows are equal in every column, and show no secret of either."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from hermetic import redact
from hermetic.database import sensitive
from hermetic.database.rows import Row
from hermetic.errors import HermeticError, nearest

_WIDEST = 200


def assert_row_equal(actual: object, expected: object, *, ignore: Iterable[str] = ()) -> None:
    """Each is a row, a mapping, a dataclass or a model's instance, whose own `==` may look at its
    key alone. A sensitive column is named, and neither its value nor its length is shown.
    """
    __tracebackhide__ = True
    ours, theirs = _columns(actual), _columns(expected)
    names = list(ours | theirs)
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if not set(names) - ignored:
        raise HermeticError("X_INVARIANT", "no column is left to compare", "ignore fewer columns")
    for name in sorted(ignored.difference(names)):
        fix = f'did you mean "{nearest(name, names)}"?'
        raise HermeticError("X_INVARIANT", f'`ignore` holds "{name}", which neither row has', fix)
    differing = [
        name
        for name in names
        if name not in ignored
        and not (name in ours and name in theirs and _same(ours[name], theirs[name]))
    ]
    if differing:
        sensitive.unread = True  # A model's instance has not said so.
        lines = "".join(f"\n{name}: {_difference(name, ours, theirs)}" for name in differing)
        fix = (
            f"correct the code or the expected row, or pass ignore={sorted({*ignored, *differing})}"
        )
        raise HermeticError("X_TEST_ROW_DIFFERS", f"the rows differ:{lines}", fix)


def _columns(row: Any) -> dict[str, Any]:
    __tracebackhide__ = True
    kind = type(row)
    if isinstance(row, Row):
        return {name: row[name] for name in Row.keys(row)}
    if isinstance(row, Mapping):
        return {str(name): content for name, content in row.items()}
    if hasattr(kind, "_asdict"):  # A named tuple, or SQLAlchemy's row.
        return dict(row._asdict())
    if hasattr(kind, "__mapper__"):
        names = kind.__mapper__.column_attrs.keys()
    elif hasattr(getattr(kind, "_meta", None), "concrete_fields"):
        names = [each.attname for each in kind._meta.concrete_fields]
    elif is_dataclass(kind):
        names = [each.name for each in fields(kind)]
    else:
        cause = f"assert_row_equal takes rows with named columns, not a {kind.__name__}"
        raise HermeticError("X_INVARIANT", cause, "pass one row, such as db.sql(...)[0], or a dict")
    return {name: getattr(row, name) for name in names}


def _same(one: Any, other: Any) -> bool:
    """As in Postgres, NaN equals NaN."""
    return bool(one == other or (one != one and other != other))


def _difference(name: str, ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    if name not in ours or name not in theirs:
        return f"only the {'actual' if name in ours else 'expected'} row has it"
    if sensitive.masked(name, "") == redact.MASK:
        return "differs, and is sensitive"
    one, other = (repr(sensitive.masked(name, side[name])) for side in (ours, theirs))
    if one == other:
        return "differs in a part that is not shown"
    same = next(
        (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b),
        min(len(one), len(other)),
    )
    start = max(0, same - _WIDEST // 2)
    one, other = (
        f"{'...' if start else ''}{text[start : start + _WIDEST]}" for text in (one, other)
    )
    return f"is {one}, expected {other}"
