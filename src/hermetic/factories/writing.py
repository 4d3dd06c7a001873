"""Store planned rows: one insert for each batch, and then the updates that close cycles."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress

from hermetic.database.catalog import Check, ForeignKey, Key, Table
from hermetic.errors import HermeticError
from hermetic.factories import nodes, values
from hermetic.factories.drawing import MOST_DRAWS, Drawer
from hermetic.factories.nodes import Node, Ref, Value, origin
from hermetic.factories.rules import unsatisfied
from hermetic.factories.store import Answer, Store, literal
from hermetic.postgres.connection import Rejected, identifier

_COLLISIONS = ("23505", "23P01")


def find(store: Store, table: Table, known: Mapping[str, str | None]) -> Node | None:
    with suppress(Rejected):  # A value of the wrong type, which the insert will name.
        names, rows = store.run(
            f"select * from {table.sql} where {condition(table, known)} limit 1"
        )
        for row in rows:
            nodes.store(node := Node(table), _positions(names), row)
            return node
    return None


def condition(table: Table, known: Mapping[str, str | None]) -> str:
    def same(name: str, text: str | None) -> str:
        column = table.columns[name]
        if any(name in key.columns for key in table.keys) and text is not None:
            return f"{identifier(name)} = {literal(text)}"
        # Not every type has an equality.
        return f"{identifier(name)}::text is not distinct from {literal(text)}::{column.cast}::text"

    return " and ".join(same(*pair) for pair in known.items()) or "true"


def identity(node: Node) -> dict[str, str | None]:
    """What a stored row is found by."""
    table, row = node.table, node.row
    assert row is not None
    return {
        name: values.encode(table.columns[name], row[name])
        for name in table.primary or table.columns
    }


def _positions(names: Sequence[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


class Writer:
    def __init__(self, store: Store, drawer: Drawer, *, replay: bool = False) -> None:
        """With `replay`, a row that is there already is left as it is."""
        self._store, self._drawer, self._replay = store, drawer, replay
        self._late: dict[Node, list[ForeignKey]] = {}
        self.found: set[Node] = set()
        """The rows that were there already."""

    def write(self, batches: list[list[Node]]) -> None:
        deferred = self._look_ahead(batches)
        try:
            with self._store.transaction() if deferred else nullcontext():
                for table, key in (pair for pair in deferred if pair[1].enforced):
                    self._store.run(
                        f"set constraints {identifier(table.schema)}.{identifier(key.name)} deferred"
                    )
                for batch in batches:
                    self._insert(
                        [node for node in batch if not (self._replay and self.is_there(node))]
                    )
        except Rejected as error:  # At the commit.
            raise self._failure(batches[-1][0].table, error) from None
        for node, keys in self._late.items():
            self._close_cycles(node, keys)

    def _look_ahead(self, batches: list[list[Node]]) -> list[tuple[Table, ForeignKey]]:
        """Find the keys that point at a later batch. Returns those that cannot be null meanwhile."""
        places = {node: place for place, batch in enumerate(batches) for node in batch}
        deferred: dict[ForeignKey, Table] = {}
        for node, place in places.items():
            for key, parent in node.links.items():
                if places.get(parent, 0) <= place:
                    continue
                if not key.required:
                    self._late.setdefault(node, []).append(key)
                elif key.deferrable:
                    deferred[key] = node.table
                else:
                    problem = f"{key.name} closes a cycle, and is neither nullable nor deferrable"
                    raise unsatisfied(node.table, problem, key.columns)
        return [(table, key) for key, table in deferred.items()]

    def _text(self, value: Value) -> str | None:
        """A row that is not stored yet settles on its key now."""
        if not isinstance(value, Ref):
            return value
        if (row := value.node.row) is not None and type(key := row[value.column]) is int:
            return str(key)
        settled = origin(value)
        if not isinstance(settled, Ref):
            return settled if isinstance(settled, str) else None
        node, name = settled
        column, text = node.table.columns[name], node.drawn.get(name)
        if text is None and column.default:
            [[text]] = self._store.run(f"select ({column.default})::text")[1]
        node.given[name] = text
        return text

    def _texts(self, node: Node) -> dict[str, str | None]:
        if node not in self._late:
            texts = dict(node.drawn)
            for name, value in list(node.given.items()):  # Settling a key adds to them.
                texts[name] = self._text(value)
            return texts
        columns = node.table.columns
        late = [
            n for key in self._late.get(node, ()) for n in key.columns if not columns[n].required
        ]
        given = [(name, value) for name, value in node.given.items() if name not in late]
        return {
            **node.drawn,
            **{name: self._text(value) for name, value in given},
            **dict.fromkeys(late),
        }

    def is_there(self, node: Node) -> bool:
        texts = self._texts(node)
        known = {name: texts[name] for name in node.table.primary if name in texts}
        return self._replace(
            node, known if known and len(known) == len(node.table.primary) else texts
        )

    def _replace(self, node: Node, known: Mapping[str, str | None]) -> bool:
        if stored := find(self._store, node.table, known):
            assert stored.row is not None
            nodes.store(node, stored.row._positions, stored.row._values)
            self._late.pop(node, None)
            node.canary = ""
            self.found.add(node)
        return stored is not None

    def _insert(self, batch: list[Node]) -> None:
        for attempt in range(MOST_DRAWS if batch else 0):
            node, table = batch[0], batch[0].table
            try:
                return self._keep(batch, self._store.run(self._statement(batch)))
            except Rejected as error:
                key = next((key for key in table.keys if key.name == error.constraint), None)
                if error.sqlstate not in _COLLISIONS or key is None:
                    raise self._failure(table, error) from None
                if len(batch) > 1:
                    self._insert(batch[: len(batch) // 2])
                    return self._insert(batch[len(batch) // 2 :])
                held = {
                    name: text for name, text in self._texts(node).items() if name in key.columns
                }
                if attempt + 1 == MOST_DRAWS or not self._drawer.redraw(node, key, attempt):
                    if node.replaceable and self._replace(node, held):
                        return None
                    raise self._failure(table, error) from None
        return None

    def _statement(self, batch: list[Node]) -> str:
        table = batch[0].table
        if any(key.target is table for key in table.parents):
            for node in batch:  # Rows that others of the batch refer to settle on their keys.
                self._texts(node)
        rows = list(map(self._texts, batch))
        names = list(dict.fromkeys(name for row in rows for name in row)) or list(table.columns)[:1]
        if not names:
            return (
                f"insert into {table.sql} select from generate_series(1, {len(rows)}) returning 1"
            )
        tuples = (
            ",".join([literal(row[name]) if name in row else "default" for name in names])
            for row in rows
        )
        return (
            f"insert into {table.sql} ({','.join(map(identifier, names))}) overriding system value "
            f"values ({'),('.join(tuples)}) returning *"
        )

    def _keep(self, batch: list[Node], answer: Answer) -> None:
        names, rows = answer
        if len(rows) != len(batch):
            raise unsatisfied(
                batch[0].table, "a trigger or rule drops the row, or puts it elsewhere", ()
            )
        positions = _positions(names)
        for node, row in zip(batch, rows, strict=True):
            nodes.store(node, positions, row)

    def _close_cycles(self, node: Node, keys: list[ForeignKey]) -> None:
        """Where the table refuses updates, as an append-only one does, the key stays null."""
        table = node.table
        names = {name for key in keys for name in key.columns if not table.columns[name].required}
        changes = (
            f"{identifier(name)} = {literal(self._text(node.given[name]))}"
            for name in sorted(names)
        )
        sql = f"update {table.sql} set {', '.join(changes)} where {condition(table, identity(node))} returning *"
        with suppress(Rejected):
            columns, rows = self._store.run(sql)
            for row in rows:
                nodes.store(node, _positions(columns), row)

    @staticmethod
    def _failure(table: Table, error: Rejected) -> HermeticError:
        rules: list[Check | Key | ForeignKey] = [*table.checks, *table.keys, *table.parents]
        named = next((rule.columns for rule in rules if rule.name == error.constraint), None)
        # Postgres quotes the text that a type refuses, and that may be a secret.
        message = error.message.partition(': "')[0] if error.sqlstate[:2] == "22" else error.message
        return unsatisfied(table, message, named or table.mentioned(message))
