"""Factories that a project declares, for the values and relations that the schema cannot say."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from uuid import UUID

from hermetic import redact, sandbox
from hermetic.config import PRIMARY
from hermetic.database.catalog import Table
from hermetic.database.rows import Record
from hermetic.determinism.randomness import derive
from hermetic.errors import HermeticError, nearest
from hermetic.factories import counters, overrides, seeding, values
from hermetic.factories.making import Making, checked_count
from hermetic.factories.orders import Order

Values = Mapping[str, Any] | Callable[["Context"], Mapping[str, Any]]
Callback = Callable[[Any, "Context"], object]


class Context:
    """What defaults, traits and callbacks get: `n`, the id streams, and each transient by name."""

    def __init__(self, n: int, stream: object, transient: Mapping[str, Any]) -> None:
        self.n, self._stream, self._draws = n, stream, 0
        vars(self).update(transient)

    def number(self) -> int:
        """Fits an `integer` column."""
        self._draws += 1
        return derive(self._stream, self._draws) % (2**31 - 1) + 1

    def uuid(self) -> UUID:
        self._draws += 1
        return UUID(values.uuid(derive(self._stream, self._draws), ""))

    def __getattr__(self, name: str) -> Any:
        known = [own for own in (*vars(self), "number", "uuid") if not own.startswith("_")]
        raise AttributeError(
            f"the factory declares no transient {name!r}; write {nearest(name, known or ['n'])!r}"
        )


class Factory:
    """Whatever it leaves out is derived from the schema."""

    def __init__(
        self,
        target: Any,
        /,
        *,
        defaults: Values | None = None,
        traits: Mapping[str, Values] | None = None,
        transient: Mapping[str, Any] | None = None,
        belongs_to: Mapping[str, "Factory"] | None = None,
        has_many: Mapping[str, tuple["Factory", str]] | None = None,
        after_build: Callback | None = None,
        after_create: Callback | None = None,
        persist: Callable[[Record], Any] | None = None,
        sensitive: Iterable[str] = (),
        seed: int | None = None,
        database: str = PRIMARY,
    ) -> None:
        self._target, self._database, self._seed, self._persist = target, database, seed, persist
        self._defaults = [defaults] if defaults else []
        self._traits, self._transient = dict(traits or {}), dict(transient or {})
        self._parents, self._children = dict(belongs_to or {}), dict(has_many or {})
        self._after_build = [after_build] if after_build else []
        self._after_create = [after_create] if after_create else []
        self._applied: tuple[str, ...] = ()
        self._sequence = object()
        self._sensitive = {sensitive} if isinstance(sensitive, str) else set(sensitive)
        redact.sensitive.update(self._sensitive)
        pairs = all(
            isinstance(pair, tuple | list) and len(pair) == 2 for pair in self._children.values()
        )
        if not pairs or not all(
            isinstance(other, Factory)
            for other in (*self._parents.values(), *(pair[0] for pair in self._children.values()))
        ):
            raise HermeticError(
                "X_TEST_FACTORY_INVALID",
                f"a relation of {self!r} does not name a factory",
                'write belongs_to={"org": orgs}, or has_many={"orders": (orders, "org")}',
            )

    def __repr__(self) -> str:
        traits = f".with_({', '.join(map(repr, self._applied))})" if self._applied else ""
        return f"Factory({getattr(self._target, '__name__', self._target)!r}){traits}"

    def with_(self, *traits: str) -> "Factory":
        """Later traits win over earlier ones, and a call's values over all."""
        __tracebackhide__ = True
        for name in traits:
            if name not in self._traits:
                cause = f"{self!r} has no trait {name!r}, only: {', '.join(self._traits) or 'none'}"
                fix = (
                    f"write {nearest(str(name), self._traits)!r}" if self._traits else "declare it"
                )
                raise HermeticError("X_TEST_FACTORY_TRAIT_UNKNOWN", cause, fix)
        view = copy.copy(self)
        view._applied += traits
        return view

    def extend(self, **declared: Any) -> "Factory":
        """On the same table and sequence, with these laid over its own, and callbacks after its own."""
        more, child = Factory(self._target, **declared), copy.copy(self)
        for name in ("_defaults", "_after_build", "_after_create"):
            setattr(child, name, getattr(self, name) + getattr(more, name))
        for name in ("_traits", "_transient", "_parents", "_children", "_sensitive"):
            setattr(child, name, getattr(self, name) | getattr(more, name))
        for name in declared.keys() & {"persist", "seed", "database"}:
            setattr(child, f"_{name}", declared[name])
        return child

    def create(self, **values: Any) -> Any:
        __tracebackhide__ = True
        return self._make("create", [Order(values)])[0]

    def build(self, **values: Any) -> Any:
        __tracebackhide__ = True
        return self._make("build", [Order(values)])[0]

    def attributes_for(self, **values: Any) -> Record:
        __tracebackhide__ = True
        record: Record = self._make("attributes_for", [Order(values)])[0]
        return record

    def create_list(self, count: int, /, **values: Any) -> list[Any]:
        __tracebackhide__ = True
        return self._make("create", [Order(values) for _ in range(checked_count(count))])

    def build_list(self, count: int, /, **values: Any) -> list[Any]:
        __tracebackhide__ = True
        return self._make("build", [Order(values) for _ in range(checked_count(count))])

    def _values(
        self, table: Table, n: int, given: Mapping[str, Any], place: object = None
    ) -> tuple[dict[str, Any], Context]:
        """`place` is where the row stands in its table's id stream."""
        stream = (table.name, place or n) if self._seed is None else (self._seed, n)
        layers = [*self._defaults, *(self._traits[name] for name in self._applied), given]
        context = Context(n, stream, self._transient)
        done = [{} if callable(layer) else layer for layer in layers]

        def steer() -> None:
            for layer in done if self._transient else ():
                vars(context).update({k: layer[k] for k in self._transient if k in layer})

        # Traits run first, since one that sets a transient steers the defaults.
        for at in (*range(len(self._defaults), len(layers)), *range(len(self._defaults))):
            if callable(layer := layers[at]):
                steer()
                done[at] = layer(context)
                if not isinstance(done[at], Mapping):
                    cause = f"a function of {self!r} returned a {type(done[at]).__name__}"
                    raise HermeticError("X_TEST_FACTORY_INVALID", cause, "return a dict of values")
        steer()
        found: dict[str, Any] = {}
        for name, value in (pair for layer in done for pair in layer.items()):
            found.pop(name, None)  # Of `org` and `org_id`, the later one wins.
            found[name] = value
        return {name: to for name, to in found.items() if name not in self._transient}, context

    def _make(self, strategy: str, orders: list[Order]) -> list[Any]:
        """Each step for all the rows, so that a list takes one insert for each table."""
        __tracebackhide__ = True
        making, stored = Making(self._target, self._database), strategy == "create"
        contexts = making.source.retrying(lambda: self._begin(making, orders))
        if strategy != "attributes_for":
            self._make_parents(making, strategy, orders)

        def plan() -> None:
            nodes = making.plan(
                (order.columns, order.ancestors if stored else {}) for order in orders
            )
            for order, node, context in zip(orders, nodes, contexts, strict=True):
                order.node = node
                for callback in self._after_build if strategy != "attributes_for" else ():
                    making.edit(node, callback, context)
            if stored:
                making.write(without=nodes if self._persist else ())

        making.source.retrying(plan)
        if strategy == "attributes_for":
            return [making.attributes(order.node) for order in orders]
        for order in orders:
            order.result = self._stored(making, order) if stored else making.built(order.node)
            making.relate([order.result], order.values, stored=stored)
        self._make_children(strategy, orders)
        for order, context in zip(orders, contexts, strict=True):
            for name, related in order.related.items():
                making.attach(order.result, name, related, stored=stored)
            if stored and self._after_create and not order.replayed:
                with seeding.within("after", order.place):
                    for callback in self._after_create:
                        callback(order.result, context)
        return [order.result for order in orders]

    def _begin(self, making: Making, orders: list[Order]) -> list[Context]:
        __tracebackhide__ = True
        table, running, contexts = making.table, seeding.current(), []
        if self._sensitive:  # A misspelt one would be shown.
            known = sorted({name for each in table.ancestors for name in each.columns})
            for name in self._sensitive.difference(known):
                raise overrides.unknown(f"column of {table.name}", name, table.columns)
        for order in orders:
            if running:
                n, order.place = running.number(self._sequence), running.next(("ids", table.name))
            else:
                n = counters.advance(counters.current, self._sequence)
                order.place = counters.advance(counters.current, ("ids", table.name))
            order.values, context = self._values(table, n, order.given, order.place)
            order.children = {k: order.values.pop(k) for k in self._children if k in order.values}
            order.columns = making.columns(order.values)
            for link in order.links:
                order.point(*link)
            contexts.append(context)
        return contexts

    def _stored(self, making: Making, order: Order) -> Any:
        __tracebackhide__ = True
        node = order.node
        order.replayed = making.is_replayed(node)
        if self._persist is None or order.replayed:
            return making.stored(node)
        if (result := self._persist(making.record(node))) is None:
            cause = f"the `persist` of {self!r} returned nothing"
            raise HermeticError(
                "X_TEST_FACTORY_NOT_PERSISTED", cause, "return the row that it stored"
            )
        if order.ancestors.get(node.table) is node:
            del order.ancestors[node.table]
        return result

    def _make_parents(self, making: Making, strategy: str, orders: list[Order]) -> None:
        """Those that are not given, nearest the root first, so that the others can share them."""
        __tracebackhide__ = True
        relations = {name: making.relation(name) for name in self._parents}
        used: dict[Order, set[Table]] = {}
        for order in orders if relations else ():
            for name, (_, key) in relations.items():
                if name == key.target.name and name in order.columns:
                    order.columns[key.relation] = order.columns.pop(name)
            used[order] = {key.target for path, key in relations.values() if order.has(path, key)}
            if strategy == "create" and order.columns:
                making.adopt(order.columns, order.ancestors)
        for name in sorted(relations, key=lambda name: len(relations[name][1].target.ancestors)):
            path, key = relations[name]
            making_now: dict[Order, Order] = {}
            for order in (order for order in orders if not order.has(path, key)):
                wanted = overrides.nest(order.values, ()).get(name)
                shared = order.ancestors.get(key.target)
                if shared and shared.row and wanted is None and key.target not in used[order]:
                    order.point(path, key, shared.row)
                    if isinstance(self._target, str):
                        order.related[name] = shared.row
                else:
                    making_now[order] = Order(wanted or {}, order.ancestors)
                used[order].add(key.target)
            self._parents[name]._make(strategy, list(making_now.values()))
            for order, parent in making_now.items():
                order.point(path, key, parent.node.row or parent.result)
                order.related[name] = parent.result

    def _make_children(self, strategy: str, orders: list[Order]) -> None:
        __tracebackhide__ = True
        for name, (factory, column) in self._children.items():
            children: dict[Order, list[Order]] = {}
            for order in (order for order in orders if name in order.children):
                each = order.children[name]
                each = each if isinstance(each, list | tuple) else [{}] * checked_count(each, name)
                making = Making(factory._target, factory._database)
                link = (*making.relation(column), order.node.row or order.result)
                children[order] = [Order(values, links=[link]) for values in each]
            if children:
                factory._make(strategy, [child for each in children.values() for child in each])
            for order, each in children.items():
                order.related[name] = [child.result for child in each]


def lint_factories(*factories: Factory) -> None:
    """Build and create each factory, and each of its traits alone. Nothing stays stored."""
    __tracebackhide__ = True
    failures = []
    for factory in factories:
        if not isinstance(factory, Factory):
            failures.append(f"a {type(factory).__name__} is no hermetic.Factory")
            continue
        for view in (factory, *map(factory.with_, factory._traits)):
            for strategy in ("build", "create"):
                try:
                    with sandbox.active().scope(f"the lint of {view!r}"):
                        getattr(view, strategy)()
                except Exception as error:
                    said = error.cause if isinstance(error, HermeticError) else repr(error)
                    failures.append(f"{view!r}.{strategy}(): {said}")
    if failures or not factories:
        cause = "\n".join(failures) or "there is no factory to lint"
        raise HermeticError(
            "X_TEST_FACTORY_INVALID", cause, "pass each factory, and correct those named"
        )
