"""Find the table and column that an input stands for: by name, by route, by model and by watching."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hermetic.api.operations import Operation
from hermetic.database.catalog import Table
from hermetic.exercise import words
from hermetic.exercise.recipes import Bound
from hermetic.loops import shapes
from hermetic.loops.recording import Sent

_KEYED = re.compile(r"(?:(.+)_)?(id|pk|uuid|slug|key|code|token)s?")
_NAME = r'(?:"([^"]+)"|(\w+))'
_MARK = re.compile(r"%%|%s|%\((\w+)\)s|\$(\d+)")
_COMPARED = re.compile(
    rf"(?:{_NAME}\.)?{_NAME}(?:::\w+)?\)?\s*(?:=|\bin\b|\bi?like\b)\s*(?:\w*\s*\(\s*)*$", re.I
)


class Binder:
    def __init__(self, tables: Sequence[Table], actors: Table | None) -> None:
        """Takes the tables that have rows."""
        self.actors = actors
        self.tables = {table.name: table for table in tables}
        self._by_noun: dict[str, Table] = {}
        self._by_relation: dict[str, Counter[Table]] = {}
        children = Counter(key.target for table in tables for key in table.parents)
        named = [(at, t, noun) for t in tables for at, noun in enumerate(words.nouns(t.name))]
        # "shop_step" is the table of steps, and "shop_recipe_steps" is not.
        for _, table, noun in sorted(named, key=lambda each: (each[0], -children[each[1]])):
            self._by_noun.setdefault(noun, table)
        for key in (key for table in tables for key in table.parents):
            if key.target.name in self.tables:
                self._by_relation.setdefault(words.noun(key.relation), Counter())[key.target] += 1

    def table(self, name: str, within: Table | None = None) -> Table | None:
        """The one that a word such as "author" or "line-items" leads to."""
        noun = words.noun(name)
        for key in within.parents if within else ():
            if words.noun(key.relation) == noun and key.target.name in self.tables:
                return key.target
        if within and noun == "parent":
            return within
        if noun in self._by_relation:
            return self._by_relation[noun].most_common(1)[0][0]
        return self._by_noun.get(noun)

    def subject(self, operation: Operation) -> Table | None:
        """The table that an operation is about."""
        if operation.handler.table in self.tables:
            return self.tables[operation.handler.table]
        return self._routed(operation.path)

    def _routed(self, path: str) -> Table | None:
        segments = (part for part in reversed(path.split("/")) if part and "{" not in part)
        return next(filter(None, map(self.table, segments)), None)

    def in_path(self, operation: Operation, name: str) -> Bound | None:
        if declared := self.declared(operation, name):
            return declared
        before, _, after = operation.path.partition(f"{{{name}}}")
        routed, own = self._routed(before), self.subject(operation)
        keyed = _KEYED.fullmatch(words.snake(name))
        if keyed and not keyed[1]:
            table = (own if operation.handler.table and "{" not in after else routed) or routed
            return self.key(table, keyed[2]) if table else None
        if found := self.named(name, own, plain=True):
            return found
        for table in filter(None, (own, routed, self.actors)):
            if words.snake(name) in table.columns:
                return Bound(table.name, words.snake(name))
        return None

    def declared(self, operation: Operation, name: str) -> Bound | None:
        """By the view's form or serializer. A nested field's name has dots."""
        table, column = operation.handler.fields.get(name, ("", ""))
        known = table in self.tables and column in self.tables[table].columns
        return Bound(table, column) if known else None

    def named(self, name: str, within: Table | None, *, plain: bool) -> Bound | None:
        """With `plain`, a name such as "author" counts, and not only one such as "author_id"."""
        keyed = _KEYED.fullmatch(words.snake(name))
        if keyed and not keyed[1]:
            return self.key(within, keyed[2]) if within and keyed[2] in ("id", "pk") else None
        if not (keyed or plain):
            return None
        parts = (keyed[1] if keyed else words.snake(name)).split("_")
        ends = ("_".join(parts[start:]) for start in range(len(parts) if keyed else 1))
        found = next(filter(None, (self.table(end, within) for end in ends)), None)
        return self.key(found, keyed[2] if keyed else "id") if found else None

    @staticmethod
    def key(table: Table, kind: str) -> Bound | None:
        if kind in table.columns:
            return Bound(table.name, kind)
        if kind in ("id", "pk", "uuid") and table.primary:
            return Bound(table.name, table.primary[-1])
        return None

    def watched(self, statements: Sequence[Sent], sought: object) -> Bound | None:
        """The first column that the app compared with this value."""
        for sent in statements:
            for start in _marks(sent, _bare(sought)):
                if not (found := _COMPARED.search(sent.sql[max(start - 200, 0) : start])):
                    continue
                owner, column = found[1] or found[2], found[3] or found[4]
                for name in (owner, *shapes.tables(sent.shape)):
                    if name in self.tables and column in self.tables[name].columns:
                        return self._followed(self.tables[name], column)
        return None

    def _followed(self, table: Table, column: str) -> Bound:
        for key in table.parents:
            if key.columns == (column,) and key.target.name in self.tables:
                return Bound(key.target.name, key.pairs[0][1])
        return Bound(table.name, column)


def texts(sent: Sent) -> list[str]:
    """The statement's parameters that are text."""
    params = sent.params.values() if isinstance(sent.params, Mapping) else sent.params or ()
    return [each for each in params if isinstance(each, str) and each]


def _bare(content: Any) -> str:
    """A uuid is the same with and without hyphens, and psycopg wraps a number in a class."""
    return str(int(content) if isinstance(content, int) else content).replace("-", "").lower()


def _marks(sent: Sent, sought: str) -> Iterator[int]:
    """Where in the statement the value stands, as a parameter or as itself."""
    params, position = sent.params or (), 0
    for mark in _MARK.finditer(sent.sql):
        if isinstance(params, Mapping):
            content = params.get(mark[1])
        else:
            at = int(mark[2]) - 1 if mark[2] else position
            position += mark[0] == "%s"
            content = params[at] if mark[0] != "%%" and at < len(params) else None
        if sought in map(_bare, content if isinstance(content, list | tuple) else [content]):
            yield mark.start()
    yield from (found.start() for found in re.finditer(f"'?{re.escape(sought)}", sent.sql))
