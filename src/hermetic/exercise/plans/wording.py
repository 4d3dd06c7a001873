"""Say how to add an index, in the terms of the app's ORM if one has the table."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

from hermetic.exercise.plans.lacks import Index
from hermetic.exercise.plans.reading import Table


class Part(NamedTuple):
    column: str
    function: str
    """"lower", "upper" or ""."""
    descending: bool


declare: Callable[[str, str, Sequence[Part]], str | None] = lambda table, name, parts: None  # noqa: E731
"""From a table, a name and the keys, the line to add to its model. Integrations replace it."""

_CLASSES = {"prefix": " text_pattern_ops", "pattern": " gin_trgm_ops"}


def keys(index: Index) -> str:
    return ", ".join(
        (term.key if term.is_plain or term.key.endswith(")") else f"({term.key})") + order
        for term, order in ((key.term, key.order) for key in index)
    )


def fix(table: Table, index: Index) -> str:
    first = index[0].term
    if not first.is_indexable:
        return (
            f"compare {first.column} itself, with a value of its own type or a range of them, and "
            f"index it: no index on it can serve {first.key}"
        )
    if first.kind in ("pattern", "contains"):
        method = f"using gin ({keys(index)}{_CLASSES.get(first.kind, '')})"
        needs = "create extension if not exists pg_trgm; " if first.kind == "pattern" else ""
        return f"in a migration: {needs}create index on {table.sql} {method};"
    if first.kind != "prefix" and not any("NULLS" in k.order or "->" in k.term.key for k in index):
        parts = [
            Part(k.term.column, "" if k.term.is_plain else k.term.key[:5], bool(k.order))
            for k in index
        ]
        if line := declare(table.name, _name(table, index), parts):
            return line
    return f"in a migration: create index on {table.sql} ({keys(index)}{_CLASSES.get(first.kind, '')});"


def _name(table: Table, index: Index) -> str:
    """Django allows 30 characters, with a letter first."""
    words = "_".join([table.name.rpartition(".")[2], *(key.term.column for key in index)])
    if len(words) > 27 or not all(key.term.is_plain and not key.order for key in index):
        words = f"{words[:22]}_{sha256(f'{table.name}{keys(index)}'.encode()).hexdigest()[:4]}"
    return f"ix_{words}"
