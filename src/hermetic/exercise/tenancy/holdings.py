"""Which seeded rows are whose, and what a call did to those of tenant A."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from hermetic import redact
from hermetic.database.catalog import Table
from hermetic.database.changes import Change
from hermetic.exercise.records import A, B, Seen
from hermetic.exercise.tenancy import marks
from hermetic.exercise.tenancy.marks import Mark
from hermetic.factories import layers

if TYPE_CHECKING:
    from hermetic.exercise.world import World

_Record = Mapping[str, Any]


@dataclass(frozen=True)
class Crossing:
    code: str
    table: str
    """That of A's row."""
    words: str
    key: tuple[str, ...] = field(repr=False)


class Holdings:
    def __init__(self, world: "World") -> None:
        catalog, graph = world.catalog, world.graph
        self._tables = catalog.by_any_name
        self.tenant = self._tables[world.exercise.tenants or ""]
        roots = (self.tenant, world.cast.actors)
        self.owned = {t for root in roots for t in layers.owned_by(root, catalog.tables.values())}
        self.shared = {self._tables[name].name for name in world.exercise.shared}
        self._rows: dict[Table, list[_Record]] = {}
        """Those of A."""
        found: dict[int | None, list[Mark]] = {A: [], B: [], None: []}
        texts: dict[int | None, list[str]] = {A: [], B: [], None: []}
        self.secrets: set[str] = set()
        """The tokens in A's rows. Whoever holds one is meant to get in."""
        for table in map(self._tables.__getitem__, graph.order):
            for tenant in (A, B) if table in self.owned else (None,):
                for stored in graph.rows(table.name, tenant):
                    row = {name: stored[name] for name in table.columns}
                    texts[tenant].append(str([*map(str, row.values())]).lower())
                    if table.name not in self.shared:
                        found[tenant] += marks.of_row(table, row)
                    if tenant == A:
                        self._rows.setdefault(table, []).append(row)
                        self.secrets |= _secrets(row)
        self.marks: dict[int, list[Mark]] = {}
        for tenant, other in ((A, B), (B, A)):
            elsewhere = "\n".join(texts[other] + texts[None])
            self.marks[tenant] = [mark for mark in found[tenant] if mark.text not in elsewhere]

    def changes(self, seen: Seen) -> list[tuple[Table, Change]]:
        """Those in tables that tenants own, but for what follows from deleting a row of nobody's."""
        made = [
            (self._tables[e.target], e.source)
            for e in seen.effects
            if isinstance(e.source, Change) and e.target in self._tables
        ]
        gone = {t for t, change in made if change.kind == "delete" and t not in self.owned}
        return [(t, c) for t, c in made if t in self.owned and gone.isdisjoint(t.ancestors)]

    def made_by(self, control: Seen) -> dict[Table, list[_Record]]:
        """The rows that A's own call has added."""
        added: dict[Table, list[_Record]] = {}
        for table, change in self.changes(control):
            if change.kind == "insert" and change.after:
                added.setdefault(table, []).append(change.after)
        return added

    def written(self, seen: Seen, added: Mapping[Table, list[_Record]]) -> Iterator[Crossing]:
        """What it did to A's rows, and the rows that it pointed at them."""

        def find(table: Table, wanted: _Record) -> _Record | None:
            rows = (*self._rows.get(table, ()), *added.get(table, ()))
            return next((r for r in rows if all(_same(r[n], to) for n, to in wanted.items())), None)

        def parents(table: Table, row: _Record) -> dict[str, tuple[Table, _Record]]:
            named = ((key, {to: row[name] for name, to in key.pairs}) for key in table.parents)
            return {
                ", ".join(key.columns): (key.target, parent)
                for key, wanted in named
                if None not in wanted.values() and (parent := find(key.target, wanted))
            }

        for table, change in self.changes(seen):
            before, after = change.before, change.after
            if before and (
                (table.primary and find(table, {name: before[name] for name in table.primary}))
                or any(t.name not in self.shared for t, _ in parents(table, before).values())
            ):
                words = f"{change.kind}d A's row of {marks.label(table, before)}"
                yield Crossing(
                    "X_TENANT_WRITE_CROSSED", table.name, words, marks.key_of(table, before)
                )
            elif after:
                for columns, (target, parent) in parents(table, after).items():
                    if target.name not in self.shared:
                        row = marks.label(target, parent)
                        words = f"wrote a row of {table.name} whose {columns} is A's row of {row}"
                        yield Crossing(
                            "X_TENANT_WRITE_CROSSED",
                            target.name,
                            words,
                            marks.key_of(target, parent),
                        )

    def copies(self, seen: Seen) -> list[marks.Part]:
        """The new text of each written row, where a copy of another's would show."""
        parts: list[marks.Part] = []
        for table, change in self.changes(seen):
            old = marks.plain([*(change.before or {}).values()])
            new = {
                name: content
                for name, content in (change.after or {}).items()
                if name not in table.referring
                and str(content).lower() not in old
                and (not change.before or content != change.before[name])
            }
            parts.append((f"a row of {table.name}", new))
        return parts


def _same(key: object, pointer: object) -> bool:
    """A column with no foreign key may hold a number or a uuid as text."""
    return key == pointer or (isinstance(pointer, str) and str(key) == pointer)


def _is_secret(column: str) -> bool:
    return redact.names_credential(column) and not column.endswith("_id")


def _secrets(row: _Record) -> set[str]:
    texts = (str(to).lower() for name, to in row.items() if _is_secret(name))
    return {text for text in texts if len(text) >= marks.SHORTEST}


_known: "WeakKeyDictionary[World, Holdings]" = WeakKeyDictionary()


def of(world: "World") -> Holdings:
    if world not in _known:
        _known[world] = Holdings(world)
    return _known[world]
