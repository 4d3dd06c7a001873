"""The calls into the journal's SQL, on our own connection to the clone."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import IO, Any

from hermetic.database.install import OWN_SESSION, qualified
from hermetic.postgres.address import Address
from hermetic.postgres.connection import ADMIN_SETTINGS, Connection, Rejected, array

LOCK_TIMEOUT = "2s"
RESETS_PER_VACUUM = 100
ROWS_PER_VACUUM = 5000

_TURN = qualified("select hermetic.turn({}, {}, {})")
_FINISH = qualified("select hermetic.finish({})")
_RECORDS = ("journal", "orders", "sequences")


class Journal:
    def __init__(self, admin: Address) -> None:
        self._resets = self._rows = self._horizon = self._oid = 0
        self._outcome = ""
        settings = ADMIN_SETTINGS | OWN_SESSION | {"lock_timeout": LOCK_TIMEOUT}
        self.connection = Connection(admin, settings)

    def reconnect(self) -> None:
        """Also forgets the statements that were prepared for an earlier schema."""
        self._horizon = 0
        self.connection.reopen()

    def close(self) -> None:
        self.connection.close()

    def _call(self, sql: str, *params: object) -> Any:
        return self.connection.value(qualified(sql), *params)

    def open(self, epoch: int) -> None:
        self._oid = self._call("select hermetic.open($1)", epoch)

    def turn(self, ending: int) -> str:
        """End an epoch, unless the answer is "quiet". Otherwise it is "rows" or "locks"."""
        return str(self.connection.value(_TURN.format(ending, self._horizon, self._oid)))

    def leave(self, ending: int) -> str:
        """As `turn`. After "rows" the server goes on to undo them, and `finish` must follow."""
        turn, finish = _TURN.format(ending, self._horizon, self._oid), _FINISH.format(ending)
        # Tests that write nothing come in runs, and have no use for the second statement.
        apart = self._outcome == "quiet"
        self.connection.send(*([turn] if apart else [turn, finish]))
        self._outcome = str(self.connection.receive())
        if apart and self._outcome == "rows":
            self.connection.send(finish)
        return self._outcome

    def finish(self) -> bool:
        """Wait for the undo that `leave` began, and say whether it was all that was needed."""
        self._horizon, answer = 0, self.connection.receive()
        if answer:
            rows, self._horizon = map(int, answer.split())
            self._count(rows)
        return bool(answer)

    def begin_epoch(self, epoch: int, *, flagged: bool) -> None:
        self._horizon = 0
        self._call("select setval('hermetic.epoch', $1)", -epoch if flagged else epoch)

    def schema_changed(self, ending: int) -> bool:
        return bool(self._call("select hermetic.schema_changed($1)", ending))

    def accept_schema(self, ending: int) -> Decimal:
        moved: Decimal = self._call("select hermetic.accept_schema($1)", ending)
        self.reconnect()
        return moved

    def settle(self, ending: int, *, with_order: bool) -> bool:
        """Whether the epoch changed any row or sequence."""
        sql = qualified("select * from hermetic.settle($1, $2)")
        [(empty, self._horizon)] = self.connection.rows(sql, ending, with_order)
        return not empty

    def undo(
        self, epochs: Sequence[int], method: str, *, beneath: bool, schema: Decimal | None
    ) -> None:
        """All or nothing. With `schema`, also drop what these epochs created."""
        undo = "undo_beneath" if beneath else "undo"
        steps = [f"select hermetic.{undo}('{array(epochs)}', '{method}', {schema is not None})"]
        if schema is not None:
            steps.insert(0, f"select hermetic.drop_created('{array(epochs)}', {schema})")
        steps.append("select hermetic.horizon()")
        *_, rows, self._horizon = self.connection.column(qualified(";".join(steps)))
        self._count(rows)

    def _count(self, rows: int) -> None:
        self._resets += 1
        self._rows += rows

    def vacuum_if_due(self) -> None:
        if self._resets < RESETS_PER_VACUUM and self._rows < ROWS_PER_VACUUM:
            return
        self._resets = self._rows = self._horizon = 0
        with suppress(Rejected):  # Upkeep can wait for the next turn.
            bloated = self.connection.rows(qualified("select * from hermetic.bloated()"))
            ours = [qualified(f"hermetic.{name}") for name in (*_RECORDS, "ddl", "state", "tables")]
            for shrink, more in ((True, []), (False, ours)):
                names = [name for _, name, shrinkable in bloated if shrinkable == shrink] + more
                if names:
                    self.connection.rows(
                        f"vacuum (skip_locked, truncate {shrink}) {','.join(names)}"
                    )
            self._call("select hermetic.vacuumed($1)", array([rel for rel, *_ in bloated]))

    def names(self) -> dict[int, str]:
        """Every table and sequence, by OID."""
        sql = "select rel, rel::regclass::text from hermetic.relations where relkind ~ '[rmS]'"
        return dict(self.connection.rows(qualified(sql)))

    def export(self, *, without: Sequence[int]) -> list[IO[bytes]]:
        """What `replay` needs to carry the other epochs over to a new clone."""
        return [self._export(name, f"epoch <> all('{array(without)}')") for name in _RECORDS]

    def export_for_dump(self) -> IO[bytes]:
        """The entries behind a dump's rows. Mirrored relations are measured anew on loading."""
        return self._export(
            "journal", "rel in (select rel from hermetic.tables where not mirrored)"
        )

    def _export(self, name: str, condition: str) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
        sql = f"copy (select * from hermetic.{name} where {condition}) to stdout"
        self.connection.copy(qualified(sql), file)
        return file

    def load(self, files: Sequence[IO[bytes]], new_oids: Mapping[int, int]) -> None:
        for name, file in zip(_RECORDS, files, strict=False):
            file.seek(0)
            self.connection.copy(qualified(f"copy hermetic.{name} from stdin"), file)
        if new_oids:
            olds, news = array(list(new_oids)), array(list(new_oids.values()))
            self._call("select hermetic.renumber($1, $2)", olds, news)

    def replay(
        self, files: Sequence[IO[bytes]], new_oids: Mapping[int, int], taken: int, *, beneath: bool
    ) -> None:
        self._call(
            "update hermetic.journal set epoch = 1e18;"
            "delete from hermetic.orders; delete from hermetic.sequences"
        )
        self.load(files, new_oids)
        self._call("select hermetic.replay($1, $2)", taken, beneath)
