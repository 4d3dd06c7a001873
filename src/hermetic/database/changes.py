"""Read a scope's net row changes out of the journal, and put them into words."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hermetic import redact
from hermetic.database import sensitive
from hermetic.database.install import qualified
from hermetic.database.rows import Record
from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from hermetic.postgres.connection import Connection

_WIDEST_VALUE = 80
_left_out: ContextVar[Callable[[str], bool] | None] = ContextVar("left_out", default=None)

_WRITTEN = "select distinct rel from hermetic.journal where epoch = any($1)"
# A partition's rows are listed under the table that the app knows.
_TABLES = """
    select c.oid, c.oid::regclass::text,
        (select case when nspname = 'public' then relname else nspname || '.' || relname end
         from pg_class join pg_namespace n on n.oid = relnamespace
         where pg_class.oid = coalesce(pg_partition_root(c.oid), c.oid)) collate "C",
        (select array_agg(attname::text order by array_position(indkey::int2[], attnum))
         from pg_index, pg_attribute
         where indrelid = c.oid and indisprimary and attrelid = c.oid and attnum = any(indkey)),
        (select array_agg(attname::text order by attnum) from pg_attribute
         where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated <> 'v')
    from pg_class c
    where relkind = 'r' and oid >= 16384
      and oid = any($1::oid[])
    order by 3, 2
"""
_ROWS = """
    select net > 0, {place} {columns}
    from (
        select image, sum(sign) as net from hermetic.journal
        where epoch = any('{epochs}') and rel = {rel} group by image having sum(sign) <> 0
    ) nets, generate_series(1, abs(net)), unnest(array[image::{table}]) x
    order by 2, 1 limit {limit}
"""


@dataclass(frozen=True, repr=False)
class Change:
    """One row's net change. Rows of a table without a primary key are only inserted or deleted."""

    table: str
    """Its name, with the schema unless that is `public`."""
    kind: str
    """One of "insert", "update" and "delete"."""
    before: Record | None
    after: Record | None
    key: tuple[str, ...] = ()

    def __repr__(self) -> str:
        """One line, with credentials masked and long values cut."""
        before, after = self.before or Record(), self.after or Record()
        if self.kind == "update":
            parts = [f"{name}={_show(name, after[name])}" for name in self.key]
            parts += [
                f"{name}: {_show(name, before[name])} -> {_show(name, new)}"
                for name, new in after.items()
                if repr(new) != repr(before[name])
            ]
        else:
            parts = [f"{name}={_show(name, content)}" for name, content in (before | after).items()]
        return f"{self.kind} {self.table}: {', '.join(parts)}"


def _show(name: str, content: object) -> str:
    try:
        masked = sensitive.masked(name, content)
        shown = repr(masked) if isinstance(masked, str | bytes | list | dict) else str(masked)
    except RecursionError:
        return "(nested too deeply to show)"
    if masked is redact.MASK:
        return redact.MASK
    return shown if len(shown) <= _WIDEST_VALUE else f"{shown[:_WIDEST_VALUE]}..."


@contextmanager
def leaving_out(is_unwanted: Callable[[str], bool]) -> Iterator[None]:
    """Within it, the rows of those tables are not even read."""
    token = _left_out.set(is_unwanted)
    try:
        yield
    finally:
        _left_out.reset(token)


def read(connection: "Connection", epochs: Sequence[int], limit: int | None) -> list[Change]:
    """Ordered by table and key. `limit` holds for each table."""
    from hermetic.postgres.connection import Rejected, array, identifier

    changes: list[Change] = []
    written = connection.column(qualified(_WRITTEN), array(epochs))
    for rel, table, name, key, columns in written and connection.rows(_TABLES, array(written)):
        if (is_unwanted := _left_out.get()) and is_unwanted(name):
            continue
        order = ", ".join(f"x.{identifier(column)}" for column in key) if key else "nets.image"
        sql = qualified(_ROWS).format(
            place=f"dense_rank() over (order by {order})",
            columns="".join(f", x.{identifier(column)}" for column in columns or ()),
            epochs=array(epochs),
            rel=rel,
            table=table,
            limit="all" if limit is None else 2 * limit,
        )
        try:
            rows = connection.rows(sql)
        except Rejected as error:
            raise HermeticError(
                "X_INVARIANT",
                f"the changes to {name} cannot be listed, as its columns have changed: {error}",
                "call db.changes() before altering the table",
            ) from None
        changes += _pair(name, tuple(key or ()), columns or [], rows)[:limit]
    return changes


def _pair(table: str, key: tuple[str, ...], columns: list[str], rows: list[Any]) -> list[Change]:
    """A row that went, followed by one that came with the same key, is an update."""
    changes: list[Change] = []
    previous = None
    for appeared, place, *values in rows:
        record = Record(zip(columns, values, strict=True))
        if not appeared:
            changes.append(Change(table, "delete", record, None, key))
        elif key and place == previous and changes[-1].kind == "delete":
            changes[-1] = Change(table, "update", changes[-1].before, record, key)
        else:
            changes.append(Change(table, "insert", None, record, key))
        previous = place
    return changes
