"""A row and its parents in one prepared statement, since round trips are most of their cost."""

from collections.abc import Container
from itertools import count

from hermetic.factories import nodes
from hermetic.factories.nodes import Node, Ref, origin
from hermetic.factories.store import Store, literal
from hermetic.postgres.connection import Rejected, identifier

_MOST_ROWS = 8  # Postgres plans a longer join slowly.
_END = "end of row"
_STALE = ("26000", "0A000")  # The session has changed, or a table's columns have.

_Shape = tuple[tuple[str, tuple[tuple[str, tuple[int, str] | None], ...]], ...]
"""Tables with their columns. Each takes a parameter, or a column of an earlier row."""

_numbers = count()

# Those with triggers or rules, or with defaults and checks whose functions may read rows.
REACTIVE = """
select nspname, relname from pg_class c join pg_namespace n on n.oid = relnamespace
where relkind in ('r', 'p') and (relhasrules or relrowsecurity or c.oid in (
    select unnest(array[used, pg_partition_root(used)::oid]) from (
        select tgrelid from pg_trigger where not tgisinternal and tgname !~ '^_hermetic'
        union
        select coalesce(adrelid, conrelid) from pg_depend
        join pg_proc p on refclassid = 'pg_proc'::regclass and p.oid = refobjid
        left join pg_attrdef d on classid = 'pg_attrdef'::regclass and d.oid = objid
        left join pg_constraint k on classid = 'pg_constraint'::regclass and k.oid = objid
        where provolatile <> 'i' and probin is null and pronamespace::regnamespace::text !~ '^hermetic'
    ) found(used)))
"""


class Chains:
    def __init__(self, reactive: Container[str] = ()) -> None:
        """Tables that are `reactive` could tell one statement from an insert each."""
        self._reactive = reactive
        self._prepared: dict[tuple[type, _Shape], str] = {}

    def write(self, store: Store, batches: list[list[Node]]) -> bool:
        """If False, nothing was written."""
        if (found := self._read(batches)) is None:
            return False
        shape, texts = found
        key, arguments = (type(store), shape), texts and f"({','.join(map(literal, texts))})"
        try:
            if (name := self._prepared.get(key)) is None:
                store.run(f"prepare {(name := f'hermetic_row_{next(_numbers)}')} as {_sql(shape)}")
                self._prepared[key] = name
            columns, [stored] = store.run(f"execute {name}{arguments or ''}")
        except Rejected as error:
            if error.sqlstate in _STALE:
                self._prepared.pop(key, None)
            return False
        start = 0
        for [node] in batches:
            end = columns.index(_END, start)
            positions = {column: at for at, column in enumerate(columns[start:end])}
            nodes.store(node, positions, stored[start:end])
            start = end + 1
        return True

    def _read(self, batches: list[list[Node]]) -> tuple[_Shape, list[str | None]] | None:
        # One table's rows would take their keys in no certain order.
        tables = {batch[0].table for batch in batches}
        if not 1 < len(tables) == sum(map(len, batches)) <= _MOST_ROWS:
            return None
        places: dict[Node, int] = {}
        shape, texts = [], []
        for [node] in batches:
            if node.table.sql in self._reactive:
                return None
            columns: list[tuple[str, tuple[int, str] | None]] = []
            for name, value in {**node.drawn, **node.given}.items():
                settled = origin(value)
                if not isinstance(settled, Ref):
                    columns.append((name, None))
                    texts.append(settled if isinstance(settled, str) else None)
                elif settled.node in places:
                    columns.append((name, (places[settled.node], settled.column)))
                else:
                    return None
            places[node] = len(places)
            shape.append((node.table.sql, tuple(columns)))
        return tuple(shape), texts


def _sql(shape: _Shape) -> str:
    inserts, parameters = [], count(1)
    for place, (table, columns) in enumerate(shape):
        names = ",".join(identifier(name) for name, _ in columns)
        values = ",".join(
            f"(select {identifier(to[1])} from r{to[0]})" if to else f"${next(parameters)}"
            for _, to in columns
        )
        row = f"({names}) overriding system value values ({values})" if names else "default values"
        inserts.append(f'r{place} as (insert into {table} {row} returning *, 0 "{_END}")')
    return f"with {','.join(inserts)} select * from {','.join(f'r{n}' for n in range(len(shape)))}"
