"""Keep the tests of one type and one shard, and say which of them belong together."""

import os
from collections import Counter
from collections.abc import Generator, Sequence
from functools import cache as remembered
from typing import NamedTuple

import pytest

from hermetic import cache
from hermetic.config import TEST_TYPES, Config
from hermetic.errors import HermeticError
from hermetic.parallel import shards
from hermetic.plugin import selection
from hermetic.plugin.order import steady_id

# Of two types, the one that asks more of its surroundings.
_PRECEDENCE = tuple(dict.fromkeys(("live", "e2e", "eval", "job", *TEST_TYPES)))


class Test(NamedTuple):
    nodeid: str
    kind: str
    file: str
    """From the project's root."""
    group: str
    """Tests of one group run in one process."""


class Choice(NamedTuple):
    tests: Sequence[Test]
    tally: dict[str, object]
    """The figures that go in the report."""
    sizes: dict[tuple[str, str], int]
    """How many tests each type has in each file, counting other shards."""


CHOICE = pytest.StashKey[Choice]()


def kind_of(item: pytest.Item) -> str:
    names = {mark.name for mark in item.iter_markers()}
    return next((kind for kind in _PRECEDENCE if kind in names), "unit")


class Choosing:
    def __init__(self, project: Config) -> None:
        self._project = project
        self._rows_last = any(d.reset != "test" for d in project.databases.values())
        self._shard: shards.Shard | None = None
        self._types: Counter[str] = Counter()
        self._tests: dict[pytest.Item, Test] = {}
        self._share = 0

    def pytest_configure(self, config: pytest.Config) -> None:
        if (given := config.option.hermetic_shard) is not None:
            try:
                self._shard = shards.parse(given)
            except HermeticError as error:
                raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        """Afterwards, since conftests add markers. Shards do not depend on what others remove."""
        before = list(items)
        yield
        tests = self._describe(list(dict.fromkeys(before + items)))
        self._types = Counter(test.kind for test in tests.values())
        if wanted := config.option.hermetic_type:
            tests = {item: test for item, test in tests.items() if test.kind == wanted}
        self._tests = tests
        if self._shard and "hermetic_only" not in getattr(config, "workerinput", ()):
            number, count = self._shard
            places = shards.assign((test.group for test in tests.values()), count)
            tests = {item: test for item, test in tests.items() if places[test.group] == number}
        self._share = len(tests)
        if others := [item for item in items if item not in tests]:
            items[:] = [item for item in items if item in tests]
            config.hook.pytest_deselected(items=others)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        known = self._tests
        late = self._describe([item for item in session.items if item not in known])
        tests = [known.get(item) or late[item] for item in session.items]
        tally = {
            "types": {kind: self._types[kind] for kind in ("unit", *TEST_TYPES)},
            "collected": cache.digest(*sorted(map(steady_id, known))),
            "total": len(known),
            "selected": len(tests),
            "deselected": max(0, self._share - len(tests)),
        }
        sizes = Counter((test.kind, test.file) for test in known.values())
        session.config.stash[CHOICE] = Choice(tests, tally, dict(sizes))
        self._tests = {}
        return (yield)

    def _describe(self, items: Sequence[pytest.Item]) -> dict[pytest.Item, Test]:
        name = remembered(lambda path: os.path.relpath(path, self._project.root))
        ties = [self._ties(item) for item in items]
        whole = {item.path for item, tie in zip(items, ties, strict=True) if "module" in tie}
        classes = {_outer_class(i) for i, tie in zip(items, ties, strict=True) if "class" in tie}
        tests = {}
        for item in items:
            if item.path in whole:
                group = name(item.path)
            else:
                outer = _outer_class(item)
                group = steady_id(outer if outer and outer in classes else item)
            tests[item] = Test(item.nodeid, kind_of(item), name(item.path), group)
        return tests

    def _ties(self, item: pytest.Item) -> set[str]:
        """The scopes in which it shares something with other tests."""
        if self._rows_last or selection.listed(item, self._project.root, self._project.keep_rows):
            return {"module"}
        info = getattr(item, "_fixtureinfo", None)
        stacks = info.name2fixturedefs.values() if info else ()
        ties = {fixture.scope for stack in stacks for fixture in stack}
        for node, _ in item.iter_markers_with_node("clock"):  # It runs on from test to test.
            if node is not item:
                ties.add("class" if isinstance(node, pytest.Class) else "module")
        return ties


def _outer_class(item: pytest.Item) -> pytest.Class | None:
    return next((node for node in item.listchain() if isinstance(node, pytest.Class)), None)
