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
from hermetic.factories import counters, overrides, values
from hermetic.factories.making import Making, checked_count
from hermetic.factories.nodes import Made, Node
from hermetic.factories.planning import Ancestors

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
        return derive(self._stream, self.n, self._draws) % (2**31 - 1) + 1

    def uuid(self) -> UUID:
        self._draws += 1
        return UUID(values.uuid(derive(self._stream, self.n, self._draws), ""))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the factory declares no transient {name!r}")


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
        redact.sensitive.update([sensitive] if isinstance(sensitive, str) else sensitive)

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
        for name in ("_traits", "_transient", "_parents", "_children"):
            setattr(child, name, getattr(self, name) | getattr(more, name))
        for name in declared.keys() & {"persist", "seed", "database"}:
            setattr(child, f"_{name}", declared[name])
        return child

    def create(self, **values: Any) -> Any:
        __tracebackhide__ = True
        return self._make("create", values, {})

    def build(self, **values: Any) -> Any:
        __tracebackhide__ = True
        return self._make("build", values, {})

    def attributes_for(self, **values: Any) -> Record:
        __tracebackhide__ = True
        record: Record = self._make("attributes_for", values, {})
        return record

    def create_list(self, count: int, /, **values: Any) -> list[Any]:
        __tracebackhide__ = True
        return [self.create(**values) for _ in range(checked_count(count))]

    def build_list(self, count: int, /, **values: Any) -> list[Any]:
        __tracebackhide__ = True
        return [self.build(**values) for _ in range(checked_count(count))]

    def _values(
        self, table: Table, n: int, given: Mapping[str, Any]
    ) -> tuple[dict[str, Any], Context]:
        layers = [*self._defaults, *(self._traits[name] for name in self._applied)]
        steering = {
            name: to
            for layer in (*layers, given)
            if not callable(layer)
            for name, to in layer.items()
        }
        transient = {name: steering.get(name, default) for name, default in self._transient.items()}
        context = Context(n, table.name if self._seed is None else self._seed, transient)
        found: dict[str, Any] = {}
        for layer in (*layers, given):
            found |= layer(context) if callable(layer) else layer
        return {name: to for name, to in found.items() if name not in transient}, context

    def _make(self, strategy: str, given: Mapping[str, Any], ancestors: Ancestors) -> Any:
        __tracebackhide__ = True
        making = Making(self._target, self._database)
        table = making.source.retrying(lambda: making.table)
        found, context = self._values(
            table, counters.advance(counters.current, self._sequence), given
        )
        children = {name: found.pop(name) for name in self._children if name in found}
        related = (
            {}
            if strategy == "attributes_for"
            else self._make_parents(making, strategy, found, ancestors)
        )

        def plan() -> Node:
            [node] = making.plan(found, ancestors=ancestors if strategy == "create" else None)
            if self._after_build and strategy != "attributes_for":
                making.edit(
                    node, lambda record: [call(record, context) for call in self._after_build]
                )
            if strategy == "create":
                making.write(without=node if self._persist else None)
            return node

        node = making.source.retrying(plan)
        if strategy == "attributes_for":
            return making.attributes(node)
        if strategy == "build":
            result = making.built(node)
        elif self._persist:
            result = self._persisted(making, node, ancestors)
        else:
            result = making.stored(node)
        for name, wanted in children.items():
            related[name] = self._make_children(name, strategy, wanted, result)
        if isinstance(result, Made | Record):
            (result._related if isinstance(result, Made) else vars(result)).update(related)
        for callback in self._after_create if strategy == "create" else ():
            callback(result, context)
        return result

    def _persisted(self, making: Making, node: Node, ancestors: Ancestors) -> Any:
        assert self._persist is not None
        if (result := self._persist(making.record(node))) is None:
            cause = f"the `persist` of {self!r} returned nothing"
            raise HermeticError(
                "X_TEST_FACTORY_NOT_PERSISTED", cause, "return the row that it stored"
            )
        if ancestors.get(node.table) is node:
            del ancestors[node.table]
        return result

    def _make_parents(
        self, making: Making, strategy: str, found: dict[str, Any], ancestors: Ancestors
    ) -> dict[str, Any]:
        """Those that are not given, nearest the root first, so that the others can share them."""
        table, made = making.table, {}
        keys = {name: overrides.relation(table, name) for name in self._parents}
        nested = overrides.nest(found, table.columns)
        lacking = [
            name
            for name, key in keys.items()
            if type(nested.get(name, {})) is dict and key.columns[-1] not in found
        ]
        if lacking and strategy == "create":
            making.adopt({k: to for k, to in nested.items() if k not in lacking}, ancestors)
        used = {key.target for name, key in keys.items() if name not in lacking}
        for name in sorted(lacking, key=lambda name: len(keys[name].target.ancestors)):
            key = keys[name]
            for own in [own for own in found if own.partition("__")[0] == name]:
                del found[own]
            shared = None if key.target in used or name in nested else ancestors.get(key.target)
            made[name] = (
                shared.row
                if shared
                else self._parents[name]._make(strategy, nested.get(name, {}), ancestors)
            )
            found |= {column: getattr(made[name], to, None) for column, to in key.pairs}
            used.add(key.target)
        return made

    def _make_children(self, name: str, strategy: str, wanted: Any, parent: Any) -> list[Any]:
        factory, column = self._children[name]
        key = overrides.relation(Making(factory._target, factory._database).table, column)
        link = {column: getattr(parent, to, None) for column, to in key.pairs}
        each = wanted if isinstance(wanted, list | tuple) else [{}] * checked_count(wanted, name)
        return [factory._make(strategy, {**values, **link}, {}) for values in each]


def lint_factories(*factories: Factory) -> None:
    """Build and create each factory, and each of its traits alone. Nothing stays stored."""
    __tracebackhide__ = True
    failures = []
    for factory in factories:
        for view in (factory, *map(factory.with_, factory._traits)):
            for strategy in ("build", "create"):
                try:
                    with sandbox.active().scope(f"the lint of {view!r}"):
                        view._make(strategy, {}, {})
                except Exception as error:
                    said = error.cause if isinstance(error, HermeticError) else repr(error)
                    failures.append(f"{view!r}.{strategy}(): {said}")
    if failures or not factories:
        cause = "\n".join(failures) or "there is no factory to lint"
        raise HermeticError(
            "X_TEST_FACTORY_INVALID", cause, "pass each factory, and correct those named"
        )
