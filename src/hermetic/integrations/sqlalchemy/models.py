"""SQLAlchemy's models, as factories need them."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any

import sqlalchemy
from sqlalchemy import orm

from hermetic.config import PRIMARY
from hermetic.database.catalog import Table
from hermetic.errors import HermeticError
from hermetic.factories import overrides
from hermetic.factories.rules import Hint

_DIALECT = sqlalchemy.make_url("postgresql+psycopg2://").get_dialect()()
_NOW = ("now", "current_timestamp")


def _is_enum(kind: Any) -> bool:
    return isinstance(kind, sqlalchemy.Enum)


def _is_converted(kind: Any) -> bool:
    return isinstance(kind, sqlalchemy.Enum | sqlalchemy.TypeDecorator)


def _bound(kind: Any, value: Any) -> Any:
    if isinstance(kind, sqlalchemy.TypeDecorator):
        with suppress(NotImplementedError):
            value = kind.process_bind_param(value, _DIALECT)
        return _bound(kind.impl_instance, value)
    bind = kind.bind_processor(_DIALECT) if _is_enum(kind) else None
    return bind(value) if bind else value


def _loaded(kind: Any, value: Any) -> Any:
    if isinstance(kind, sqlalchemy.TypeDecorator):
        value = _loaded(kind.impl_instance, value)
        with suppress(NotImplementedError):
            return kind.process_result_value(value, _DIALECT)
    load = kind.result_processor(_DIALECT, None) if _is_enum(kind) else None
    return load(value) if load else value


class _Model:
    database = PRIMARY

    def __init__(self, mapper: Any) -> None:
        self._mapper, self.family = mapper, mapper.registry
        self.table = mapper.local_table.fullname
        self._columns = {
            a.key: a.columns[0] for a in mapper.column_attrs if hasattr(a.columns[0], "table")
        }
        self.kind, self.tables = mapper.class_, frozenset(t.fullname for t in mapper.tables)
        self.many = frozenset(r.key for r in mapper.relationships if r.direction is orm.MANYTOMANY)
        self._read = [
            (name, c.table.fullname, c.name, c.type if _is_converted(c.type) else None)
            for name, c in self._columns.items()
        ]

    def columns(self, values: Mapping[str, Any]) -> dict[str, Any]:
        mapper, found, inherited = self._mapper, {}, {}
        if mapper.polymorphic_identity is not None and mapper.polymorphic_on is not None:
            kind = mapper.get_property_by_column(mapper.polymorphic_on).key
            values = {kind: mapper.polymorphic_identity, **values}
        for name, value in overrides.nest(values, self._columns).items():
            column, relation = self._columns.get(name), mapper.relationships.get(name)
            if column is None and not (relation and relation.direction is orm.MANYTOONE):
                raise overrides.unknown(
                    f"column of {mapper.class_.__name__}",
                    name,
                    [*self._columns, *self.many, *(p[0] for p in self._parents)],
                )
            pairs = relation.local_remote_pairs if column is None else [(column, None)]
            if pairs[0][0].table is not mapper.local_table:
                inherited[name] = value
            elif column is not None:
                found[column.name] = _bound(column.type, value)
            elif type(value) is dict:
                found[pairs[-1][0].name] = _of(relation.mapper).columns(value)
            else:
                found |= _key_of(relation.mapper, value, [pair[::-1] for pair in pairs])
        if inherited:
            link = next(column for column in mapper.local_table.primary_key if column.foreign_keys)
            found[link.name] = _of(mapper.inherits).columns(inherited)
        return found

    def hints(self, table: Table) -> dict[str, Hint]:
        found = {}
        for mapper in self.family.mappers:
            for name, column in _of(mapper)._columns.items():
                if (
                    column.table.fullname == table.name
                    and column.name in table.columns.keys() - table.referring
                ):
                    found[column.name] = _hint(mapper, name, column)
        return found

    def instance(self, rows: Mapping[str, Any], *, stored: bool) -> Any:
        """A stored one is detached, so that any session can add or merge it."""
        made = self._mapper.class_manager.new_instance()
        loaded = vars(made)
        for name, table, column, kind in self._read:
            try:
                value = rows[table][column]
            except KeyError:
                continue
            loaded[name] = value if kind is None else _loaded(kind, value)
        if stored:
            orm.make_transient_to_detached(made)
        return made

    @cached_property
    def _parents(self) -> list[tuple[str, str, str, "_Model"]]:
        return [
            (relation.key, column.table.fullname, column.name, _of(relation.mapper))
            for relation in self._mapper.relationships
            if relation.direction is orm.MANYTOONE
            for column, _ in relation.local_remote_pairs[-1:]
        ]

    def parents(self, *, stored: bool) -> list[tuple[str, str, str, "_Model"]]:
        return self._parents

    def attach(self, instance: Any, name: str, related: Any, *, stored: bool) -> None:
        if (relation := self._mapper.relationships.get(name)) is None:
            vars(instance).setdefault(name, related)
            return
        each = related if isinstance(related, list) else [related]
        if relation.lazy in ("dynamic", "write_only") or not all(
            isinstance(one, relation.mapper.class_) for one in each
        ):
            return
        related = each if relation.uselist else next(iter(each), None)
        (orm.attributes.set_committed_value if stored else setattr)(instance, name, related)

    def joins(self, name: str, instance: Any, other: Any) -> list[tuple[Any, dict[str, Any]]]:
        relation = self._mapper.relationships[name]
        own = _key_of(self._mapper, instance, relation.synchronize_pairs)
        theirs = _key_of(relation.mapper, other, relation.secondary_synchronize_pairs)
        return [(relation.secondary.fullname, own | theirs)]


def _hint(mapper: Any, name: str, column: Any) -> Hint:
    given, validator = column.default, mapper.validators.get(name)

    def default() -> Any:
        if given.is_clause_element:
            return datetime.now(UTC)
        return _bound(column.type, given.arg(None) if given.is_callable else given.arg)

    def accepts(text: str) -> bool:
        try:
            value = int(text) if isinstance(column.type, sqlalchemy.Integer) else text
            validator[0](mapper.class_manager.new_instance(), name, value)
        except Exception:  # A validator refuses by any error.
            return False
        return True

    choices = column.type.enums if isinstance(column.type, sqlalchemy.Enum) else ()
    if column is mapper.polymorphic_on:  # A row of no known class could not be loaded.
        own = [m for m in mapper.base_mapper.self_and_descendants if m.local_table is column.table]
        identities = (m.polymorphic_identity for m in own if m.polymorphic_identity is not None)
        choices = [str(_bound(column.type, identity)) for identity in identities]
    constants = (
        [str(c) for c in validator[0].__code__.co_consts if isinstance(c, str | int)]
        if validator
        else []
    )
    return Hint(
        default if _is_usable(given) else None, choices, accepts if validator else None, constants
    )


def _is_usable(default: Any) -> bool:
    """Not one that wants a running insert's context, nor SQL other than the time."""
    if default is None or default.is_sequence:
        return False
    if default.is_clause_element:
        return getattr(default.arg, "name", None) in _NOW
    # SQLAlchemy wraps a function that takes no context in one of its own.
    home = getattr(default.arg, "__globals__", {}).get("__name__", "")
    return bool(default.is_scalar or home.startswith("sqlalchemy."))


def _key_of(mapper: Any, instance: Any, pairs: Any) -> dict[str, Any]:
    """Each pair has a column of the instance's, and one that refers to it."""
    if instance is None:
        return {to.name: None for _, to in pairs}
    if not isinstance(instance, mapper.class_):
        cause = f"{pairs[-1][1]} takes a {mapper.class_.__name__}, not a {type(instance).__name__}"
        raise HermeticError("X_TEST_FACTORY_INVALID", cause, "pass one")
    return {
        to.name: _bound(own.type, getattr(instance, mapper.get_property_by_column(own).key))
        for own, to in pairs
    }


_of = cache(_Model)


def model(target: Any) -> _Model | None:
    mapper = sqlalchemy.inspect(target, raiseerr=False) if isinstance(target, type) else None
    return _of(mapper) if isinstance(mapper, orm.Mapper) else None


def store(database: str) -> None:
    """Its sessions commit, so factories need none of them."""
