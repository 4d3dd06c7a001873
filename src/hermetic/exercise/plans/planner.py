"""Ask one database how it would run a statement. None is ever run."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hermetic.exercise.plans.reading import Plan, Table, Tables
from hermetic.postgres.address import Address
from hermetic.postgres.connection import ADMIN_SETTINGS, Connection, Rejected, literal

_SCHEMA = Path(__file__).with_name("schema.sql")
_UNSET = Path(__file__).with_name("unset.sql")
_ANY_ID = "1".zfill(32)
"""It reads as a number, and as a uuid."""
_SETTINGS = {name: to for name, to in ADMIN_SETTINGS.items() if name != "search_path"} | {
    "default_transaction_read_only": "on",
    "statement_timeout": "10s",
    "plan_cache_mode": "force_generic_plan",
    "max_parallel_workers_per_gather": "0",
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
}
# A bitmap scan needs a condition and gives no order. With only that left, a table is scanned whole
# just when no index serves it, whatever its size. It also covers OR, GIN and BRIN.
FOR_READS = "set local enable_indexscan = off; set local enable_indexonlyscan = off"
FOR_SORTS = "set local enable_sort = off"
VALUE = re.compile(r"'(?>[^']|'')*+'|\b\d++")


class Planner:
    """It connects as the app does, so it has the app's search path and row security."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._connection: Connection | None = None
        self._unset: list[str] | None = None

    @property
    def _session(self) -> Connection:
        if not self._connection:
            self._connection = Connection(self._address, _SETTINGS)
            if self._unset is None:
                self._unset = self._connection.column(_UNSET.read_text(encoding="utf-8"))
            for name in self._unset:  # The planner evaluates them, and would fail.
                self._connection.rows(f"select set_config({literal(name)}, '{_ANY_ID}', false)")
        return self._connection

    def rest(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @cached_property
    def tables(self) -> Tables:
        settings = "set local enable_seqscan = on; set local enable_hashjoin = on"
        rows = self._session.rows(f"{settings};\n{_SCHEMA.read_text(encoding='utf-8')}")
        return {(schema, name): Table(**table) for schema, name, table in rows}

    @cached_property
    def telling(self) -> frozenset[str]:
        """The values in partial indexes' conditions. Statements that differ in them plan apart."""
        conditions = (i["condition"] or "" for t in self.tables.values() for i in t.indexes)
        return frozenset(VALUE.findall(" ".join(conditions)))

    def plan(self, sql: str, parameters: int, settings: str) -> Plan | None:
        """`sql` is one statement. Gives None if Postgres cannot plan it."""
        nulls = f"({', '.join(['null'] * parameters)})" if parameters else ""
        with suppress(Rejected):
            (explained,) = self._session.value(
                f"deallocate all; {settings}; prepare swept as {sql}\n;"
                f"explain (verbose, costs off, format json) execute swept{nulls}"
            )
            return Plan(explained["Plan"], self.tables)
        return None
