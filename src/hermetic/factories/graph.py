"""Rows for every table and for each tenant, none of which points into another tenant."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from hermetic.database import observer
from hermetic.database.catalog import ForeignKey, Table
from hermetic.database.rows import Row
from hermetic.errors import HermeticError, nearest
from hermetic.factories import layers, overrides, writing
from hermetic.factories.drawing import Drawer
from hermetic.factories.making import checked_count
from hermetic.factories.nodes import Node, Ref, agrees
from hermetic.factories.rules import unsatisfied
from hermetic.factories.source import Source

if TYPE_CHECKING:
    from hermetic.factories.declared import Factory

_HISTORIES = (
    *("django_migrations", "alembic_version", "schema_migrations", "flyway_schema_history"),
    *("_prisma_migrations", "goose_db_version", "databasechangelog", "databasechangeloglock"),
)
_MOST_PICKS = 12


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
    ) -> None:
        self._source, self._tenants, self._per_table = source, tenants, per_table
        left_out = {self._table(name) for name in skip}
        tables = {
            table: None
            for table in source.catalog.tables.values()
            if not (
                table.partition or table in left_out or table.name.rpartition(".")[2] in _HISTORIES
            )
        }
        checked_count(tenants - 1, "tenants, less one,")
        checked_count(checked_count(per_table - 1, "per_table, less one,") * tenants * len(tables))
        self._tenant = (
            self._table(tenant_table) if tenant_table else layers.likeliest_tenant(tables)
        )
        self._owned = layers.owned_by(self._tenant, tables)
        self._factories = {
            self._table(name): factory for name, factory in (factories or {}).items()
        }
        self._ordinals: dict[str, int] = dict(beside._ordinals) if beside else {}
        rules = partial(source.rules, None)
        self._drawer = Drawer(
            rules, self._ordinals, source.seed if seed is None else seed, graph=True
        )
        ordered, self._closing = layers.order(tables)
        self._nodes: dict[Table, list[Node]] = {table: [] for table in ordered}
        self._by_tenant: dict[tuple[Table, int | None], list[Node]] = {}
        self._written = False
        wanted_by_each = {k.target for t in self._owned for k in t.parents if _is_unique(t, k)}
        for table in ordered:
            self._plan(table, for_each=table in wanted_by_each)
        for table in ordered:
            for key in filter(self._closing.__contains__, table.parents):
                self._close(table, key)
        self.order = [table.name for table in ordered]
        self.tenant_table = self._tenant.name if self._tenant else None

    def _table(self, name: str) -> Table:
        catalog = self._source.catalog
        if name not in catalog.by_any_name:
            fix = f"write {nearest(name, catalog.tables)!r}" if catalog.tables else "migrate first"
            raise HermeticError("X_SEED_GRAPH_ENTITY_UNKNOWN", f"there is no table {name!r}", fix)
        return catalog.by_any_name[name]

    def _plan(self, table: Table, *, for_each: bool) -> None:
        """The tenants take turns, so that each has a row before a unique key runs out."""
        tenants: list[int | None] = list(range(self._tenants)) if table in self._owned else [None]
        count = 1 if table is self._tenant else self._per_table
        for place in range(count * (self._tenants if for_each and tenants == [None] else 1)):
            for tenant in tenants:
                self._add(table, tenant, place)

    def _add(self, table: Table, tenant: int | None, place: int) -> None:
        for attempt in range(_MOST_PICKS):
            node = Node(table, self._declared(table), replaceable=tenant is None, tenant=tenant)
            checked = {name for check in table.checks for name in check.columns}
            keys = sorted(
                (k for k in table.parents if k not in self._closing), key=lambda k: len(k.columns)
            )
            optional = [key for key in keys if not key.required]
            self._link(node, [key for key in keys if key.required], place, attempt)
            if attempt < _MOST_PICKS - 1:
                self._link(
                    node, [k for k in optional if checked.isdisjoint(k.columns)], place, attempt
                )
            needed = self._drawer.draw(node)
            self._link(
                node, [k for k in optional if needed & {*k.columns}], place, attempt, needed=True
            )
            if (clash := self._drawer.claim(node)) is None:
                self._nodes[table].append(node)
                self._by_tenant.setdefault((table, tenant), []).append(node)
                return
        if not place and clash:
            problem = (
                f"{clash.name} runs out of values before each of {self._tenants} tenants has a row"
            )
            raise unsatisfied(table, problem, clash.columns)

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

    def _parents(self, node: Node, key: ForeignKey) -> list[Node]:
        """The rows that it may point at: shared ones or its tenant's, that fit its other keys."""
        rows = self._by_tenant.get(
            (key.target, node.tenant if key.target in self._owned else None), []
        )
        known = {to: node.given[name] for name, to in key.pairs if name in node.given}
        return [row for row in rows if agrees(known, row)] if known else rows

    def _link(
        self, node: Node, keys: list[ForeignKey], place: int, attempt: int, *, needed: bool = False
    ) -> None:
        for key in keys:
            parents, target = self._parents(node, key), key.target
            if target is node.table:  # The row before it, or the first row itself.
                parents = parents[-1:] or ([node] if key.required or needed else [])
            if not parents:
                if key.required or needed:
                    problem = f'{key.name} needs a row of "{target.name}", which the graph lacks'
                    raise unsatisfied(node.table, problem, key.columns)
                continue
            index = (
                place
                if target in self._owned or node.tenant is None
                else place * self._tenants + node.tenant
            )
            earlier = sum(other.target is target for other in node.links)
            if attempt:
                index += attempt // (len(node.links) % 3 + 1)
            node.link(key, parents[(index + earlier) % len(parents)])

    def _close(self, table: Table, key: ForeignKey) -> None:
        checked = any({*check.columns} & {*key.columns} for check in table.checks)
        used: set[Node] = set()
        for node in self._nodes[table] if key.required or not checked else ():
            own = {to: Ref(node, name) for name, to in key.pairs if name in table.primary}
            parents = [parent for parent in self._parents(node, key) if agrees(own, parent)]
            unused = [parent for parent in parents if parent not in used]
            if parents := unused or ([] if _is_unique(table, key) else parents):
                node.links[key] = parents[0]
                for name, to in key.pairs:
                    if name not in table.primary:
                        node.given.setdefault(name, Ref(parents[0], to))
                used.add(parents[0])
            elif key.required:
                raise unsatisfied(
                    table, f'{key.name} finds too few rows of "{key.target.name}"', key.columns
                )

    def write(self) -> "Graph":
        """All or nothing, with one insert for each table."""
        __tracebackhide__ = True
        if not self._written:
            store = self._source.store
            with observer.own(), store.transaction():
                writing.Writer(store, self._drawer).write(list(self._nodes.values()))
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


def _is_unique(table: Table, key: ForeignKey) -> bool:
    return any({*unique.columns} <= {*key.columns} for unique in table.keys)


def _digest(node: Node) -> str:
    where = writing.condition(node.table, writing.identity(node))
    return f"select md5((t.*)::text) from {node.table.sql} t where {where} limit 1"
