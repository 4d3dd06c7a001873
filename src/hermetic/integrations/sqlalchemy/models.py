"""SQLAlchemy's models, as factories need them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import sqlalchemy
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql

from hermetic.config import PRIMARY
from hermetic.database.catalog import Table
from hermetic.factories import overrides
from hermetic.factories.rules import Hint

_DIALECT = postgresql.dialect()  # type: ignore[no-untyped-call]


def _is_enum(kind: Any) -> bool:
    return isinstance(kind, sqlalchemy.Enum)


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

    def columns(self, values: Mapping[str, Any]) -> dict[str, Any]:
        mapper, found, inherited = self._mapper, {}, {}
        if mapper.polymorphic_identity is not None and mapper.polymorphic_on is not None:
            kind = mapper.get_property_by_column(mapper.polymorphic_on).key
            values = {kind: mapper.polymorphic_identity, **values}
        for name, value in overrides.nest(values, self._columns).items():
            column, relation = self._columns.get(name), mapper.relationships.get(name)
            if column is None and not (relation and relation.direction is orm.MANYTOONE):
                raise overrides.unknown(
                    f"column of {mapper.class_.__name__}", name, mapper.attrs.keys()
                )
            pairs = relation.local_remote_pairs if column is None else [(column, None)]
            if pairs[0][0].table is not mapper.local_table:
                inherited[name] = value
            elif column is not None:
                found[column.name] = _bound(column.type, value)
            elif type(value) is dict:
                found[pairs[-1][0].name] = _of(relation.mapper).columns(value)
            else:
                for local, remote in pairs:
                    key = relation.mapper.get_property_by_column(remote).key
                    found[local.name] = None if value is None else getattr(value, key)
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

    def instance(self, read: Callable[[str, str], Any], *, stored: bool) -> Any:
        """A stored one is detached, so that any session can add or merge it."""
        made = self._mapper.class_manager.new_instance()
        for name, column in self._columns.items():
            with suppress(KeyError):
                value = _loaded(column.type, read(column.table.fullname, column.name))
                orm.attributes.set_committed_value(made, name, value)
        if stored:
            orm.make_transient_to_detached(made)
        return made


def _hint(mapper: Any, name: str, column: Any) -> Hint:
    given, validator = column.default, mapper.validators.get(name)

    def default() -> Any:
        return _bound(column.type, given.arg(None) if given.is_callable else given.arg)

    def accepts(text: str) -> bool:
        try:
            value = int(text) if isinstance(column.type, sqlalchemy.Integer) else text
            validator[0](mapper.class_manager.new_instance(), name, value)
        except Exception:  # A validator refuses by any error.
            return False
        return True

    in_python = given is not None and (given.is_scalar or given.is_callable)
    choices = column.type.enums if isinstance(column.type, sqlalchemy.Enum) else ()
    constants = (
        [str(c) for c in validator[0].__code__.co_consts if isinstance(c, str | int)]
        if validator
        else []
    )
    return Hint(default if in_python else None, choices, accepts if validator else None, constants)


_of = cache(_Model)


def model(target: Any) -> _Model | None:
    mapper = sqlalchemy.inspect(target, raiseerr=False) if isinstance(target, type) else None
    return _of(mapper) if isinstance(mapper, orm.Mapper) else None


def store(database: str) -> None:
    """Its sessions commit, so factories need none of them."""
