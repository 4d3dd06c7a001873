"""Plan a graph's rows, and point each at parents that are shared or its own tenant's."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from hermetic.database.catalog import ForeignKey, Table
from hermetic.factories import layers
from hermetic.factories.drawing import Drawer
from hermetic.factories.models import Hinting
from hermetic.factories.nodes import Node, Ref, Value, agrees
from hermetic.factories.rules import unsatisfied

_MOST_PICKS = 12


@dataclass(frozen=True)
class Shape:
    """For a graph that an app is to run on."""

    hinting: Hinting
    actors: Table | None = None
    """Its rows belong to tenants, though no key may say so."""
    spread: Collection[Table] = ()
    """In every other table, the first half of the rows gather under the first parents."""
    unset: Collection[ForeignKey] = ()
    """Optional keys that stay null."""
    stored: Mapping[Table, list[Node]] = field(default_factory=dict)
    """Shared tables that have rows already, and get no more."""


class Plan:
    def __init__(
        self,
        tables: Collection[Table],
        tenant_table: Table | None,
        tenants: int,
        per_table: int,
        drawer: Drawer,
        declared: Callable[[Table], dict[str, Value]],
        shape: Shape | None = None,
    ) -> None:
        self._tenants, self._drawer, self._declared = tenants, drawer, declared
        self._shape, self._gathered = shape, (per_table + 1) // 2
        self._owned = layers.owned_by(tenant_table, tables)
        self._owned |= layers.owned_by(shape.actors if shape else None, tables)
        ordered, self._closing = layers.order(tables)
        sizes = layers.sizes(ordered, self._owned, tenants, per_table)
        self.nodes: dict[Table, list[Node]] = {table: [] for table in ordered}
        self._by_tenant: dict[tuple[Table, int | None], list[Node]] = {}
        for table in ordered:
            if shape and table in shape.stored:
                self.nodes[table] = self._by_tenant[table, None] = shape.stored[table]
            else:
                self._fill(table, 1 if table is tenant_table else sizes[table])
        for table in ordered:
            for key in filter(self._closing.__contains__, table.parents):
                self._close(table, key)

    def _fill(self, table: Table, count: int) -> None:
        """The tenants take turns, so that each has a row before a unique key runs out."""
        tenants: list[int | None] = list(range(self._tenants)) if table in self._owned else [None]
        # A wide key settles the narrow ones that it overlaps.
        keys = sorted(
            (key for key in table.parents if key not in self._closing),
            key=lambda key: (key.target is table, -len(key.columns)),
        )
        for place in range(count):
            tenants = [tenant for tenant in tenants if self._add(table, keys, tenant, place)]

    def _add(self, table: Table, keys: list[ForeignKey], tenant: int | None, place: int) -> bool:
        ruled = table.filtering.union(*(check.columns for check in table.checks))
        required, optional = [k for k in keys if k.required], [k for k in keys if not k.required]
        free = [
            k
            for k in optional
            if all(n not in ruled or table.columns[n].required for n in k.columns)
        ]
        for attempt in range(_MOST_PICKS):
            node = Node(table, self._declared(table), replaceable=tenant is None, tenant=tenant)
            lacking = [k for k in required if not self._link(node, k, place, attempt, needed=True)]
            if not lacking:
                for key in free if attempt < _MOST_PICKS - 1 else ():
                    self._link(node, key, place, attempt, needed=False)
                wanted = self._drawer.draw(node)
                needed = (key for key in optional if not wanted.isdisjoint(key.columns))
                lacking = [
                    k for k in needed if not self._link(node, k, place, attempt, needed=True)
                ]
            if lacking:
                columns = lacking[0].columns
                problem = f'{lacking[0].name} needs a row of "{lacking[0].target.name}", which the graph lacks'
            elif clash := self._drawer.claim(node):
                columns = clash.columns
                problem = f"{clash.name} runs out of values before each of {self._tenants} tenants has a row"
            else:
                self.nodes[table].append(node)
                self._by_tenant.setdefault((table, tenant), []).append(node)
                return True
        if not place:
            raise unsatisfied(table, problem, columns)
        return False

    def _rows(self, node: Node, key: ForeignKey) -> list[Node]:
        tenant = node.tenant if key.target in self._owned else None
        return self._by_tenant.get((key.target, tenant), [])

    def _fitting(self, node: Node, key: ForeignKey, start: int) -> Iterator[Node]:
        """The rows that it may point at and that agree with its other keys, from one of them on."""
        rows, drawn = self._rows(node, key), bool(node.canary)
        known = {
            to: Ref(node, name)
            for name, to in key.pairs
            if name in node.given or (drawn and name not in node.table.referring)
        }
        around = (rows[(start + step) % len(rows)] for step in range(len(rows)))
        return (row for row in around if agrees(known, row))

    def _link(self, node: Node, key: ForeignKey, place: int, attempt: int, *, needed: bool) -> bool:
        table, target = node.table, key.target
        if self._shape and key in self._shape.unset and not needed:
            return False
        if target is table:  # The row before it, or else the row itself.
            itself = node if needed else None
            parent = itself if attempt else next(self._fitting(node, key, -1), itself)
        elif self._gathers(node, key, place, attempt):
            parent = next(self._fitting(node, key, 0), None)
        else:
            attempt = max(attempt - 1, 0) if self._shape else attempt
            if target not in self._owned and node.tenant is not None:
                place = place * self._tenants + node.tenant
            place += attempt // (len(node.links) % 3 + 1)
            alike = [k for k in table.parents if k.target is target and k.required]
            if key.required and table.checks:  # A check may want the later key to be the greater.
                place %= max(len(self._rows(node, key)) - len(alike) + 1, 1)
            place += (
                alike.index(key) if key.required else sum(k.target is target for k in node.links)
            )
            parent = next(self._fitting(node, key, place), None)
        if parent:
            node.link(key, parent)
        return parent is not None

    def _gathers(self, node: Node, key: ForeignKey, place: int, attempt: int) -> bool:
        """By every key, and where a unique key stands against that, by the first that is in it."""
        table = node.table
        if not self._shape or table in self._shape.spread or place >= self._gathered or attempt > 1:
            return False
        if node.tenant is not None and key.target not in self._owned:
            return False
        if any(k.target is key.target and (table.checks or k.required) for k in node.links):
            paired = any({*key.columns} < {*each.columns} for each in table.keys)
            if table.checks or paired or key.target is not self._shape.actors:
                return False
        if not attempt:
            return True
        unique = (each.columns for each in table.keys if {*each.columns} & {*key.columns})
        return all(len(columns) > 1 and columns[0] in key.columns for columns in unique)

    def _close(self, table: Table, key: ForeignKey) -> None:
        ruled = table.filtering.union(*(check.columns for check in table.checks))
        if any(name in ruled and not table.columns[name].required for name in key.columns):
            return
        if self._shape and key in self._shape.unset:
            return
        unique, used = layers.is_unique(table, key), set[Node]()
        places: dict[int | None, int] = {}
        for node in (node for node in self.nodes[table] if node.row is None):
            owner = node.tenant if key.target in self._owned else None
            places[owner] = place = places.get(owner, -1) + 1
            fitting = self._fitting(node, key, 0 if self._gathers(node, key, place, 0) else place)
            if parent := next((row for row in fitting if not (unique and row in used)), None):
                node.link(key, parent)
                used.add(parent)
            elif key.required:
                problem = f'{key.name} finds too few rows of "{key.target.name}"'
                raise unsatisfied(table, problem, key.columns)
