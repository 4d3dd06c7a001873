"""Subscriptions to tables, by logical decoding."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from hermetic.database.rows import Record
from hermetic.errors import HermeticError, nearest
from hermetic.live import decoding
from hermetic.live.hub import Hub
from hermetic.live.reading import Patch, View
from hermetic.live.subscription import Subscription
from hermetic.postgres.connection import Connection, ConnectionLost, Rejected, identifier
from hermetic.postgres.host import Host

_CODE = "X_LIVE_TABLE_UNAVAILABLE"
_XIDS = 2**32
_CANCELLED, _NO_FREE_SLOT = "57014", "53400"
_NAMED = """
    select case when nspname = 'public' then relname::text else nspname || '.' || relname end, c.oid
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p') and nspname !~ '^(pg_|information_schema$)'
"""
_LEAVES = """
    select format('%I.%I', nspname, relname), relpersistence = 'p', relreplident = 'f',
        array(select attname::text from pg_index, pg_attribute
              where indrelid = c.oid and attrelid = c.oid and indimmediate
                and attnum = any((indkey::int2[])[0:indnkeyatts - 1])
                and case relreplident when 'i' then indisreplident
                    when 'n' then false else indisprimary end
              order by array_position(indkey::int2[], attnum)),
        (select json_object_agg(attname, format_type(atttypid, atttypmod) order by attnum)
         from pg_attribute
         where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated <> 'v')
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where relkind = 'r' and (c.oid = $1 or c.oid in (select relid from pg_partition_tree($1::oid)))
    order by 1
"""
_CREATE = """
    select slot_name::text, (lsn - '0/0')::bigint from pg_create_logical_replication_slot(
        'hermetic_' || pg_backend_pid(), 'test_decoding', true)
"""
# Only the log that is flushed is decoded, and a commit of ours flushes those that did not wait.
_FLUSH = """
    select pg_logical_emit_message(true, 'hermetic', ''), set_config('synchronous_commit', 'local', true)
    where pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn()
"""
_CHANGES = """
    select (lsn - '0/0')::bigint, xid::text::bigint, data
    from pg_logical_slot_get_changes($1, null, null, 'skip-empty-xacts', 'on')
"""


@dataclass
class Leaf:
    """A table, or one partition of it."""

    table: str
    key: list[str]
    types: dict[str, str]
    rows: dict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))
    """By key. Without one, rows may be alike."""

    def identity(self, row: Record) -> str:
        return repr([row.get(name) for name in self.key])

    def apply(self, kind: str, old: Record | None, new: Record) -> list[Patch]:
        if kind == "truncate":
            gone = [row for alike in self.rows.values() for row in alike]
            self.rows.clear()
            return [Patch("delete", row, None, self.table) for row in gone]
        before = None
        if kind != "insert":
            before = self.rows[self.identity(new if old is None else old)].pop()
            if kind == "delete":
                return [Patch(kind, before, None, self.table)]
        row = Record({**(before or {}), **new})
        self.rows[self.identity(row)].append(row)
        return [Patch(kind, row, before, self.table)]


class Tables(Subscription):
    """The slot is temporary, so it ends with the connection however that ends."""

    def __init__(self, hub: Hub, host: Host, names: Sequence[str]) -> None:
        super().__init__(hub, ", ".join(names), View(None, ()))
        self._host, self._names = host, names
        self._connection: Connection | None = None
        self._slot = ""

    def _connect(self, *, resuming: bool) -> None:
        __tracebackhide__ = True
        if resuming:
            return
        self._disconnect(abruptly=False)
        with self._coded():
            connection = self._connection = Connection(self._host.admin)
            self._leaves = dict(self._find(connection))
            connection.rows(f"set statement_timeout = {max(1, int(self._hub.timeout * 1000))}")
            [[self._slot, self._position]] = connection.rows(_CREATE)
            connection.rows("set statement_timeout = 0; begin isolation level repeatable read")
            _, end, running = connection.value("select pg_current_snapshot()::text").split(":")
            self._unseen_from = int(end)
            self._unseen = {int(xid) % _XIDS for xid in running.split(",") if xid}
            for sql, leaf in self._leaves.items():
                columns = ", ".join(map(identifier, leaf.types))
                order = "" if leaf.key == list(leaf.types) else ", ".join(map(identifier, leaf.key))
                query = f"select {columns} from only {sql} order by {order or 'ctid'}"
                for values in connection.rows(query):
                    leaf.apply("insert", None, Record(zip(leaf.types, values, strict=True)))
            connection.rows("commit")
        self._show()
        self._view.snapshots.append(list(self._view.rows.values()))

    def _find(self, connection: Connection) -> Iterator[tuple[str, Leaf]]:
        __tracebackhide__ = True
        known = {name: oid for name, oid in connection.rows(_NAMED)}
        for name in self._names:
            if (oid := known.get(name.removeprefix("public."))) is None:
                fix = f'did you mean "{nearest(name, known)}"?' if known else "migrate it first"
                raise HermeticError(_CODE, f"there is no table {name!r}", fix)
            for sql, is_logged, is_full, key, types in connection.rows(_LEAVES, oid):
                if not is_logged:
                    raise HermeticError(
                        _CODE, f"{sql} is unlogged", f"alter table {sql} set logged"
                    )
                if not (key or is_full):
                    cause = f"{sql} has no replica identity, so the log does not say which row went"
                    raise HermeticError(_CODE, cause, f"alter table {sql} replica identity full")
                yield sql, Leaf(name, key or list(types), types)

    def _catch_up(self) -> None:
        __tracebackhide__ = True
        assert self._connection
        entries: list[tuple[Leaf, decoding.Entry]] = []
        with self._coded():
            self._connection.rows(_FLUSH)
            last = None
            for lsn, xid, line in self._connection.rows(_CHANGES, self._slot):
                if line.startswith("COMMIT") and xid == last:
                    self._position = lsn
                # What committed between the slot and the snapshot is in both.
                elif xid in self._unseen or (xid - self._unseen_from) % _XIDS < _XIDS // 2:
                    for sql in filter(self._leaves.__contains__, decoding.tables(line)):
                        entries.append((self._leaves[sql], decoding.entry(line)))
                        self._messages.append(line)
                        last = xid
            typed = {
                id(leaf): self._typed(leaf, [entry for its, entry in entries if its is leaf])
                for leaf in self._leaves.values()
            }
        for leaf, entry in entries:
            old, new = next(typed[id(leaf)]), next(typed[id(leaf)])
            try:
                self._view.patches += leaf.apply(
                    entry.kind, None if entry.old is None else old, new
                )
            except IndexError:
                raise self._altered(leaf) from None
        if entries:
            self._show()

    def _typed(self, leaf: Leaf, entries: list[decoding.Entry]) -> Iterator[Record]:
        """Each entry's old and new values, as `db.sql` gives them."""
        __tracebackhide__ = True
        assert self._connection
        if any(e.kind == "insert" and e.new.keys() != leaf.types.keys() for e in entries) or any(
            e.new.keys() - leaf.types.keys() for e in entries
        ):
            raise self._altered(leaf)
        sides = [side for entry in entries for side in (entry.old or {}, entry.new)]
        casts = ", ".join(  # A domain may refuse the null that stands for a value left out.
            f"case when r->>{n} is not null then (r->>{n})::{to} end"
            for n, to in enumerate(leaf.types.values())
        )
        sql = f"""select {casts} from json_array_elements($1::text::json)
            with ordinality as listed(r, place) order by place"""
        listed = json.dumps([[side.get(name) for name in leaf.types] for side in sides])
        rows = self._connection.rows(sql, listed) if sides else []
        return (
            Record(pair for pair in zip(leaf.types, values, strict=True) if pair[0] in side)
            for side, values in zip(sides, rows, strict=True)
        )

    def _altered(self, leaf: Leaf) -> HermeticError:
        cause = f"the columns of {leaf.table} have changed since it was subscribed to"
        self._view.problem = error = HermeticError(_CODE, cause, "subscribe after altering it")
        return error

    def _show(self) -> None:
        rows = (row for leaf in self._leaves.values() for r in leaf.rows.values() for row in r)
        self._view.rows = {str(place): row for place, row in enumerate(rows)}

    def _disconnect(self, *, abruptly: bool) -> None:
        if self._connection and not abruptly:
            with suppress(Rejected, ConnectionLost):  # Closing drops it too, but a moment later.
                self._connection.rows("select pg_drop_replication_slot($1)", self._slot)
            self._connection.close()
            self._connection = None

    @contextmanager
    def _coded(self) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            yield
        except (Rejected, ConnectionLost) as error:
            fix = {
                _CANCELLED: "subscribe before a transaction writes, or commit it first",
                _NO_FREE_SLOT: "follow several tables at once, as in subscribe.table(a, b)",
            }.get(
                getattr(error, "sqlstate", ""),
                "give the server wal_level = logical and test_decoding, or unset TEST_DATABASE_URL",
            )
            raise HermeticError(_CODE, f"{self._name} cannot be followed: {error}", fix) from None
