"""Plan a row with the parents that it needs. Its branches share their common ancestors."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from hermetic.database.catalog import ForeignKey, Table
from hermetic.errors import HermeticError
from hermetic.factories import overrides
from hermetic.factories.drawing import Drawer, Find
from hermetic.factories.judging import PARENT
from hermetic.factories.nodes import Node, Ref, Value, agrees, origin

DEEPEST = 200

Ancestors = dict[Table, Node]


@lru_cache(4096)
def in_order(table: Table) -> list[ForeignKey]:
    """The tenant's key first, since composite keys and deeper parents take it on."""
    return sorted(table.parents, key=lambda key: (len(key.columns), len(key.target.ancestors)))


class Planner:
    def __init__(self, drawer: Drawer, find: Find) -> None:
        self.drawer, self._find = drawer, find
        self.nodes: list[Node] = []
        """Parents come first, except within a cycle."""
        self.name: Callable[[Node], None] | None = None
        """Gives a row a key that is the same in each run. Then stored rows do not sway the plan."""
        self._found: dict[object, Node | None] = {}
        self._path: list[Node] = []
        self._looped = False

    def plan(
        self, table: Table, given: Mapping[str, Any], ancestors: Ancestors, *, own: bool = True
    ) -> Node:
        """With `own` the row is a new one. Otherwise it may be the one that holds its unique key."""
        if len(self._path) > DEEPEST:
            cause = f'"{self._path[0].table.name}" has more than {DEEPEST} generations of parents'
            raise HermeticError("X_SEED_GRAPH_UNSATISFIED", cause, "give it a parent")
        columns, wanted = overrides.read(table, given) if given else ({}, {})
        node = Node(table, columns, replaceable=not own)
        if self.name:
            self.name(node)
        needed = self.drawer.draw(node, {name: PARENT for key in wanted for name in key.columns})
        first = table not in ancestors
        self._path.append(node)
        try:
            node = self._give_parents(node, wanted, needed, ancestors, own=own) or self._add(node)
        finally:
            self._path.pop()
        if first:
            ancestors[table] = node
        return node

    def _add(self, node: Node) -> Node:
        self.drawer.claim(node)  # If it cannot, Postgres will say so.
        self.nodes.append(node)
        return node

    def _give_parents(
        self,
        node: Node,
        wanted: dict[ForeignKey, Any],
        needed: set[str],
        ancestors: Ancestors,
        *,
        own: bool,
    ) -> Node | None:
        """Returns the row that is to stand in for this one, if any."""
        columns, plain = node.table.columns, not (node.given or wanted)
        needed |= {name for name in node.table.referring if columns[name].default}

        def lacks(key: ForeignKey) -> bool:
            have = [node.given[name] for name in key.columns if name in node.given]
            if key in wanted or None in have or (have and len(key.columns) == 1):
                return key in wanted
            return all(
                name in node.given or name in needed or columns[name].required
                for name in key.columns
            )

        keys = in_order(node.table)
        if node.given:
            node.trace()
        used = {key.target for key in keys if None not in map(node.given.get, key.columns)}
        if used and (reach := {t for key in keys if lacks(key) for t in key.target.ancestors}):
            self.adopt(node, ancestors, reach)
        for key in filter(lacks, keys):
            target = key.target
            known = {to: node.given[name] for name, to in key.pairs if name in node.given}
            parent = None
            if key not in wanted:
                parent = next((n for n in reversed(self._path) if n.table is target), None)
                self._looped |= parent is not None
                # A new parent would lead round the cycle again.
                if (
                    plain
                    and parent
                    and parent is not node
                    and (holder := self._holder(node, key, parent))
                ):
                    return holder
                if parent and len(known) == len(key.columns):
                    parent = self._stored(target, known) or parent
                parent = parent or self._shared(key, known, ancestors, again=target in used)
            if (
                parent
                and parent is ancestors.get(target)
                and (holder := self._holder(node, key, parent))
            ):
                if not own:
                    return holder
                parent, used = None, used | {target}
            if parent is None:
                fresh = key in wanted or target in used or len(known) == len(key.columns)
                parent = self.plan(target, {**known, **wanted.get(key, {})}, ancestors, own=fresh)
            node.link(key, parent)
            used.add(target)
        return None

    def _shared(
        self, key: ForeignKey, known: dict[str, Value], ancestors: Ancestors, *, again: bool
    ) -> Node | None:
        """Two keys to one table get two rows, unless their common columns already name one."""
        shared, whole = ancestors.get(key.target), len(known) == len(key.columns)
        named = whole or any(isinstance(v, Ref) and v.node is shared for v in known.values())
        if shared and (named or not again) and agrees(known, shared):
            return shared
        return self._stored(key.target, known) if whole else None

    def _holder(self, node: Node, key: ForeignKey, parent: Node) -> Node | None:
        """The row that already has the unique key which this parent would complete."""
        given = {name: Ref(parent, to) for name, to in key.pairs} | node.given
        for unique in node.table.keys:
            names = unique.columns
            if not unique.condition and key.columns[-1] in names and given.keys() >= {*names}:
                claim = (node.table, names, *(origin(given[name]) for name in names))
                stored = (
                    None if self.name else self._stored(node.table, {n: given[n] for n in names})
                )
                if holder := self.drawer.taken.get(claim) or stored:
                    return holder
        return None

    def _stored(self, table: Table, known: Mapping[str, Value]) -> Node | None:
        texts = {
            name: text for name, value in known.items() if isinstance(text := origin(value), str)
        }
        if len(texts) < len(known):
            return None
        if (where := (table, *texts.items())) not in self._found:
            self._found[where] = self._find(table, texts)
        return self._found[where]

    def adopt(self, node: Node, ancestors: Ancestors, reach: set[Table]) -> None:
        """Share the parents that the row was given, and theirs, with those still to be made."""
        waiting, seen = [node], set()
        for child in waiting:
            for key in child.table.parents:
                if key in seen or reach.isdisjoint(key.target.ancestors):
                    continue
                known = {to: Ref(child, name) for name, to in key.pairs}
                if parent := child.links.get(key) or self._stored(key.target, known):
                    seen.add(key)
                    ancestors.setdefault(key.target, parent)
                    waiting.append(parent)

    def take_batches(self) -> list[list[Node]]:
        """The rows of one table and generation go together."""
        generations: dict[Node, int] = {}
        batches: dict[tuple[int, str], list[Node]] = {}
        for node in _parents_first(self.nodes) if self._looped else self.nodes:
            generation = 1 + max((generations.get(p, 0) for p in node.links.values()), default=0)
            generations[node] = generation
            batches.setdefault((generation, node.table.name), []).append(node)
        self.nodes, self._found = [], {}
        ordered = [batches[key] for key in sorted(batches)]
        if self._looped and not self.name:
            self.drawer.make_way(ordered, self._find)
        return ordered


def _parents_first(nodes: list[Node]) -> list[Node]:
    """A cycle is entered wherever the caller starts, but can only be broken at certain keys."""
    planned = set(nodes)
    firm = {
        node: [
            parent
            for key, parent in node.links.items()
            if parent in planned and parent is not node and not (key.required and key.deferrable)
        ]
        for node in nodes
    }
    try:
        return list(TopologicalSorter(firm).static_order())
    except CycleError:  # The writer breaks it at a nullable key, or says that it cannot.
        return nodes
