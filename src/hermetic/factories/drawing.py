"""Give planned rows their values, so that no two of them share a unique key."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

from hermetic.database.catalog import Key, Table
from hermetic.factories import counters, values
from hermetic.factories.judging import PARENT, Values
from hermetic.factories.nodes import Node, Ref, origin
from hermetic.factories.rules import Rules

MOST_DRAWS = 60
_STEADY_DRAWS = 30  # After these, the ordinal leaps, to get past a long run of seeded keys.

Find = Callable[[Table, Mapping[str, str]], Node | None]


class Stems(dict[str, str]):
    def __init__(self, *parts: object, prefix: str = "") -> None:
        self._parts, self._prefix = parts, prefix

    def __missing__(self, column: str) -> str:
        stem = self[column] = self._prefix + values.stem(*self._parts, column)
        return stem


class Drawer:
    def __init__(
        self,
        rules: Callable[[Table], Rules],
        ordinals: dict[Any, int],
        seed: object,
        *,
        graph: bool = False,
    ) -> None:
        self.rules, self._ordinals, self._seed, self._graph = rules, ordinals, seed, graph
        self._stems: dict[Table, Stems] = {}
        self.taken: dict[Hashable, Node] = {}

    def draw(self, node: Node, coming: Mapping[str, str] = {}, leap: int = 1) -> set[str]:
        """Returns the foreign keys' columns that a check wants filled. Those `coming` will be."""
        table = node.table
        rules, n = self.rules(table), counters.advance(self._ordinals, table.name, leap)
        given: Values = dict(coming)
        for name, value in node.given.items():
            settled = origin(value)
            given[name] = settled if settled is None or isinstance(settled, str) else PARENT
        defaults = {
            name: values.encode(table.columns[name], hint.default())
            for name, hint in rules.hints.items()
            if hint.default and name not in given and name not in node.forced
        }
        if self._graph:
            node.canary = f"canary{values.stem(self._seed, table.name, n, letters=8)}"
            stems = Stems(self._seed, table.name, prefix=node.canary)
            node.forced |= table.random
        elif table in self._stems:
            stems = self._stems[table]
        else:
            stems = self._stems[table] = Stems(self._seed, table.name)
        drawn = rules.draw(n, stems, given | defaults, node.forced, full=self._graph)
        node.drawn = defaults | {name: value for name, value in drawn.items() if value != PARENT}
        return {name for name, value in drawn.items() if value == PARENT}

    def redraw(self, node: Node, key: Key, attempt: int) -> bool:
        """Vary the key's columns, and in the end its condition. False if none of them is ours."""
        table = node.table
        own, condition = (
            [name for name in names if name not in node.given and name not in table.referring]
            for names in (key.columns, () if self._graph else key.condition)
        )
        if not (own or condition):
            return False
        open_ = [
            name for name in own if table.columns[name].required and not table.columns[name].default
        ]
        node.forced |= {
            *(open_ if open_ and attempt < 3 else own),
            *(condition if attempt > 8 or not own else ()),
        }
        self.draw(node, leap=2 ** min(max(attempt - _STEADY_DRAWS, 0), 20))
        return True

    def claim(self, node: Node) -> Key | None:
        """Take the node's unique keys, drawing again if need be. Returns one that it cannot have."""
        for attempt in range(MOST_DRAWS):
            claims = dict(self._claims(node))
            clash = next((key for claim, key in claims.items() if claim in self.taken), None)
            if clash is None:
                self.taken |= dict.fromkeys(claims, node)
                return None
            if not self.redraw(node, clash, min(attempt, _STEADY_DRAWS)):
                break
        return clash

    def make_way(self, batches: list[list[Node]], find: Find) -> None:
        """A row that is pointed at before it is stored cannot draw its key again, so look first."""
        coming: set[Node] = set()
        early: dict[Node, set[str]] = {}
        for batch in reversed(batches):
            coming.update(batch)
            for key, parent in (link for node in batch for link in node.links.items()):
                if parent in coming and (key.required or key.target is batch[0].table):
                    early.setdefault(parent, set()).update(to for _, to in key.pairs)
        for node, names in early.items():
            own = (names & node.drawn.keys()) - node.given.keys()
            for unique in (key for key in node.table.keys if not own.isdisjoint(key.columns)):
                for attempt in range(MOST_DRAWS):
                    texts = {
                        n: to
                        for n in unique.columns
                        if isinstance(to := origin(node.value(n)), str)
                    }
                    if not find(node.table, texts):
                        break
                    self.redraw(node, unique, attempt)

    def _claims(self, node: Node) -> Iterator[tuple[Hashable, Key]]:
        """Only of keys that could repeat. In a graph, a partial index counts as a whole one."""
        table = node.table
        for key in table.keys:
            if key.condition and not self._graph:
                continue
            parts: list[Hashable] = []
            for name in key.columns:
                column, value = table.columns[name], node.value(name)
                if name not in node.given and name not in node.drawn and column.default:
                    if column.volatile:
                        break
                    value = column.default
                if value is None and key.frees_nulls:
                    break
                parts.append(origin(value) if isinstance(value, Ref) else value)
            else:
                yield (table, key.columns, *parts), key
