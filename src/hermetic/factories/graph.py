"""Rows for every table and for each tenant, none of which points into another tenant."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

from hermetic.database import observer
from hermetic.database.catalog import Table
from hermetic.database.rows import Row
from hermetic.errors import HermeticError, nearest
from hermetic.factories import layers, overrides, writing
from hermetic.factories.drawing import Drawer
from hermetic.factories.linking import Plan, Shape
from hermetic.factories.making import checked_count
from hermetic.factories.nodes import Node, Ref
from hermetic.factories.rules import quoted
from hermetic.factories.source import Source
from hermetic.postgres.connection import Rejected

if TYPE_CHECKING:
    from hermetic.factories.declared import Factory

_HISTORIES = (
    *("django_migrations", "alembic_version", "schema_migrations", "flyway_schema_history"),
    *("_prisma_migrations", "goose_db_version", "databasechangelog", "databasechangeloglock"),
)


@dataclass(frozen=True)
class Canary:
    """A word that only one row's text holds, so that whoever shows it has read that row."""

    token: str
    table: str
    tenant: int | None
    columns: tuple[str, ...]


class Graph:
    def __init__(
        self,
        source: Source,
        *,
        tenants: int = 2,
        per_table: int = 3,
        tenant_table: str | None = None,
        seed: int | None = None,
        skip: Iterable[str] = (),
        factories: "Mapping[str, Factory] | None" = None,
        beside: "Graph | None" = None,
        shape: Shape | None = None,
    ) -> None:
        self._source = source
        left_out = {self._table(name) for name in ([skip] if isinstance(skip, str) else skip)}
        tables = {
            table: None
            for table in source.catalog.tables.values()
            if not (
                table.partition or table in left_out or table.name.rpartition(".")[2] in _HISTORIES
            )
        }
        for name, count in (("tenants", tenants), ("per_table", per_table)):
            if not checked_count(count, name):
                raise HermeticError("X_TEST_FACTORY_INVALID", f"{name} is 0", "give 1 or more")
        checked_count(per_table * tenants * len(tables))
        tenant = self._table(tenant_table) if tenant_table else None
        tenant = tenant if tenant or shape else layers.likeliest_tenant(tables)
        self._factories = {
            self._table(name): factory for name, factory in (factories or {}).items()
        }
        self._ordinals: dict[str, int] = dict(beside._ordinals) if beside else {}
        rules = partial(source.rules, shape.hinting if shape else None)
        self._drawer = Drawer(
            rules, self._ordinals, source.seed if seed is None else seed, graph=True
        )
        self._written = False
        with self._advising():
            self._nodes = Plan(
                tables, tenant, tenants, per_table, self._drawer, self._declared, shape
            ).nodes
        self.order = [table.name for table in self._nodes]
        self.tenant_table = tenant.name if tenant else None

    @staticmethod
    @contextmanager
    def _advising() -> Iterator[None]:
        """A graph takes its values from factories, where `create` takes overrides."""
        try:
            yield
        except Rejected as error:  # By a deferred rule, at the commit.
            cause = f"the graph was refused as a whole: {error.message}"
            fix = "give the table's values with factories={...}, or leave it out with skip=[...]"
            raise HermeticError("X_SEED_GRAPH_UNSATISFIED", cause, fix) from None
        except HermeticError as error:
            if error.code != "X_SEED_GRAPH_UNSATISFIED" or "table" not in error.meta:
                raise
            name = quoted(str(error.meta["table"]))
            given = ", ".join(
                f"{column!r}: ..." for column in cast("list[str]", error.meta["columns"])
            )
            fix = (
                f"pass factories={{{name}: hermetic.Factory({name}, defaults={{{given}}})}}, "
                f"or skip=[{name}]"
            )
            raise HermeticError(error.code, error.cause, fix, meta=error.meta) from None

    def _table(self, name: str) -> Table:
        catalog = self._source.catalog
        if name not in catalog.by_any_name:
            fix = f"write {nearest(name, catalog.tables)!r}" if catalog.tables else "migrate first"
            raise HermeticError("X_SEED_GRAPH_ENTITY_UNKNOWN", f"there is no table {name!r}", fix)
        return catalog.by_any_name[name]

    def _declared(self, table: Table) -> dict[str, str | Ref | None]:
        if (factory := self._factories.get(table)) is None:
            return {}
        found, _ = factory._values(table, self._ordinals.get(table.name, 0) + 1, {})
        apart = {
            *table.referring,
            *table.primary,
            *(key.relation for key in table.parents),
            *factory._children,
        }
        return overrides.read(table, {name: to for name, to in found.items() if name not in apart})[
            0
        ]

    def write(self) -> "Graph":
        """All or nothing, with one insert for each table."""
        __tracebackhide__ = True
        if not self._written:
            store = self._source.store
            batches = [[n for n in nodes if n.row is None] for nodes in self._nodes.values()]
            with self._advising(), observer.own(), store.transaction():
                self._drawer.make_way(batches, partial(writing.find, store))
                writing.Writer(store, self._drawer).write(batches)
            self._written = True
        return self

    def _stored(self, table: str | None = None) -> list[Node]:
        __tracebackhide__ = True
        if not self._written:
            raise HermeticError(
                "X_TEST_FACTORY_NOT_PERSISTED", "the graph is only planned", "call write()"
            )
        chosen = [self._nodes.get(self._table(table), [])] if table else self._nodes.values()
        return [node for nodes in chosen for node in nodes]

    @property
    def counts(self) -> dict[str, int]:
        return {table.name: len(nodes) for table, nodes in self._nodes.items()}

    def rows(self, table: str, tenant: int | None = None) -> list[Row]:
        """As stored. With a tenant, counted from 0, only those that belong to it."""
        __tracebackhide__ = True
        return [
            n.row for n in self._stored(table) if n.row is not None and tenant in (None, n.tenant)
        ]

    @property
    def canaries(self) -> list[Canary]:
        found = []
        for node in (node for nodes in self._nodes.values() for node in nodes if node.canary):
            if columns := tuple(
                name for name, text in node.drawn.items() if node.canary in (text or "")
            ):
                found.append(Canary(node.canary, node.table.name, node.tenant, columns))
        return found

    def snapshot(self, tenant: int | None = None) -> dict[tuple[str, int], str | None]:
        """For each row, by its table and place there, a digest of it now, or None if it is gone."""
        __tracebackhide__ = True
        self._stored()
        digests: dict[tuple[str, int], str | None] = {}
        for table, nodes in self._nodes.items():
            chosen = {
                place: node for place, node in enumerate(nodes) if tenant in (None, node.tenant)
            }
            if places := [f"({place}, ({_digest(node)}))" for place, node in chosen.items()]:
                with observer.own():
                    _, rows = self._source.store.run(f"values {', '.join(places)}")
                digests |= {(table.name, place): digest for place, digest in rows}
        return digests


def _digest(node: Node) -> str:
    where = writing.condition(node.table, writing.identity(node))
    return f"select md5((t.*)::text) from {node.table.sql} t where {where} limit 1"
