"""One database as factories see it: its catalog, its judge and where its rows go."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import copy
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar
from weakref import WeakKeyDictionary

from hermetic import sandbox
from hermetic.database import catalog, statements
from hermetic.database.catalog import Catalog, Table
from hermetic.errors import HermeticError
from hermetic.factories import chains, counters, models, overrides, writing
from hermetic.factories.drawing import Drawer
from hermetic.factories.models import Hinting, Model
from hermetic.factories.planning import Planner
from hermetic.factories.rules import Rules
from hermetic.factories.store import OwnStore, Store
from hermetic.postgres.address import Address
from hermetic.postgres.connection import Rejected, identifier

_T = TypeVar("_T")

_sources: "WeakKeyDictionary[sandbox.Sandbox, dict[str, Source]]" = WeakKeyDictionary()
_only: "list[Source]" = []


class Source:
    def __init__(self, name: str, address: Address, seed: int, now: int) -> None:
        self.name, self.seed, self.own = name, seed, OwnStore(address)
        self._epoch = datetime.fromtimestamp(now // 10**6, UTC)
        self._catalog: Catalog | None = None
        self.chains = chains.Chains()
        self._drawers: dict[object, Drawer] = {}
        self._rules: dict[tuple[Table, Hashable], Rules] = {}

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            self.reread()
        assert self._catalog is not None
        return self._catalog

    def reread(self) -> bool:
        """Whether the schema has changed."""
        try:
            [[document]] = self.own.run(catalog.QUERY)[1]
            reactive = self.own.run(chains.REACTIVE)[1]
        except Rejected as error:
            cause = f"the schema could not be read: {error}"
            raise HermeticError(
                "X_DB_QUERY_FAILED", cause, "check the database's address and role"
            ) from None
        if self._catalog and self._catalog.document == document:
            return False
        self.chains = chains.Chains({".".join(map(identifier, row)) for row in reactive})
        self._catalog, self._rules, self._drawers = Catalog(document), {}, {}
        return True

    def seen_as(self, other: Catalog) -> "Source":
        """The same database, under a catalog with more keys than its schema declares."""
        if other is self._catalog:
            return self
        view = copy(self)
        view._catalog, view._rules, view._drawers = other, {}, {}
        return view

    def retrying(self, action: Callable[[], _T]) -> _T:
        """If it fails, the test may have changed the schema since we read it."""
        __tracebackhide__ = True
        try:
            return action()
        except HermeticError as error:
            if not self.reread():
                raise error.with_traceback(None) from None
        return action()

    def forget(self) -> None:
        self._catalog, self._rules = None, {}
        self.own.close()

    def table(self, name: str) -> Table:
        if found := self.catalog.by_any_name.get(name):
            return found
        raise overrides.unknown("table", name, list(self.catalog.tables))

    def rules(self, model: Hinting | None, table: Table) -> Rules:
        if (rules := self._rules.get(key := (table, model.family if model else None))) is None:
            hints = model.hints(table) if model else {}
            rules = self._rules[key] = Rules(table, hints, self._holds, self._epoch)
        return rules

    def _holds(self, sql: str) -> bool:
        try:
            return bool(
                self.own.run(statements.sending_to(sql, lambda: self.own.address.name))[1][0][0]
            )
        except Rejected:
            return False

    @property
    def store(self) -> Store:
        lent = (orm.store(self.name) for orm in (() if _only else models.orms()))
        return next(filter(None, lent), self.own)

    def drawer(self, model: Model | None, seed: object) -> Drawer:
        """A copy, which shares the stems that earlier calls worked out."""
        if seed not in self._drawers:
            self._drawers[seed] = Drawer(partial(self.rules, None), counters.current, seed)
        drawer = copy(self._drawers[seed])
        drawer.rules, drawer.taken = partial(self.rules, model), {}
        return drawer

    def planner(self, drawer: Drawer, store: Store) -> Planner:
        return Planner(drawer, partial(writing.find, store))


def of(name: str) -> Source:
    __tracebackhide__ = True
    if _only:
        return _only[-1]
    running = sandbox.active()
    sources = _sources.setdefault(running, {})
    if name not in sources:
        if name not in running.hosts:
            cause = f'factories need the database "{name}", and it is not configured'
            raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", cause, "add [tool.hermetic.database]")
        config = running.config
        source = sources[name] = Source(name, running.hosts[name].admin, config.seed, config.now)
        running.on_new_schema.append(source.forget)
        running.on_close(source.forget)
    return sources[name]


@contextmanager
def only(source: Source) -> Iterator[None]:
    """Outside a test run, have every factory write there, all or nothing."""
    _only.append(source)
    try:
        with source.own.transaction():
            yield
    except Rejected as error:
        raise HermeticError(
            "X_DB_QUERY_FAILED", f"nothing was written: {error}", "correct it"
        ) from None
    finally:
        _only.pop()
        source.forget()
