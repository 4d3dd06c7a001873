"""Django's models, as factories need them."""

import json
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import DatabaseError, connections, models, router, transaction
from django.utils import timezone

from hermetic.database.catalog import Table
from hermetic.errors import HermeticError
from hermetic.factories import overrides
from hermetic.factories.rules import Hint
from hermetic.factories.store import Answer
from hermetic.integrations.django import aliases
from hermetic.postgres.connection import Rejected

_JSONB = 3802
_ALREADY_FAILED = "25P02"


def _table(kind: Any) -> str:
    return str(kind._meta.db_table).replace('"', "")


class _Model:
    family = "django"

    def __init__(self, kind: Any) -> None:
        self.kind, self._alias = kind, router.db_for_write(kind)
        self.table, self.database = _table(kind), aliases.database_name(self._alias)
        self._fields = {n: f for f in kind._meta.concrete_fields for n in (f.name, f.attname)}
        self._fields["pk"] = kind._meta.pk
        self._read = [
            (f.attname, _table(f.model), f.column, f if _is_converted(f) else None)
            for f in kind._meta.concrete_fields
        ]
        self.tables = frozenset(table for _, table, _, _ in self._read)
        self.many = frozenset(field.name for field in kind._meta.many_to_many)

    def columns(self, values: Mapping[str, Any]) -> dict[str, Any]:
        meta = self.kind._meta.concrete_model._meta
        inherited: dict[Any, dict[str, Any]] = {link: {} for link in meta.parents.values() if link}
        found: dict[str, Any] = {}
        for name, value in overrides.nest(values, self._fields).items():
            if (field := self._fields.get(name)) is None:
                raise overrides.unknown(
                    f"field of {self.kind.__name__}", name, [*self._fields, *self.many]
                )
            if field.model._meta.db_table != meta.db_table or field in inherited:
                link = field if field in inherited else meta.get_ancestor_link(field.model)
                inherited[link]["pk" if field is link else name] = value
            elif field.is_relation and type(value) is dict:
                found[field.column] = _of(field.related_model).columns(value)
            elif field.is_relation:
                is_row = isinstance(value, field.related_model._meta.concrete_model)
                if isinstance(value, models.Model) and not is_row:
                    raise _wrong(field, value)
                found[field.column] = (
                    getattr(value, field.target_field.attname) if is_row else value
                )
            else:
                found[field.column] = field.get_prep_value(value)
        return found | {
            link.column: _of(link.related_model).columns(own) for link, own in inherited.items()
        }

    def hints(self, table: Table) -> dict[str, Hint]:
        kinds = (kind for kind in (self.kind, *apps.get_models()) if not kind._meta.proxy)
        kind = next((kind for kind in kinds if _table(kind) == table.name), None)
        fields = kind._meta.local_concrete_fields if kind else ()
        return {
            f.column: _hint(f) for f in fields if not f.is_relation and f.column in table.columns
        }

    def instance(self, rows: Mapping[str, Any], *, stored: bool) -> Any:
        found = {}
        for name, table, column, field in self._read:
            try:
                value = rows[table][column]
            except KeyError:
                continue
            found[name] = self._loaded(field, value) if field else value
        if stored:
            return self.kind.from_db(self._alias, list(found), list(found.values()))
        return self.kind(**found)

    def parents(self, *, stored: bool) -> list[tuple[str, str, str, "_Model"]]:
        return [
            (field.name, _table(field.model), field.column, _of(field.related_model))
            for field in (() if stored else self.kind._meta.concrete_fields)
            if field.is_relation and not field.remote_field.parent_link
        ]

    def attach(self, instance: Any, name: str, related: Any, *, stored: bool) -> None:
        """A manager loads its own rows."""
        field = self._fields.get(name)
        if isinstance(related, field.related_model) if field else not hasattr(self.kind, name):
            setattr(instance, field.name if field else name, related)

    def joins(self, name: str, instance: Any, other: Any) -> list[tuple[Any, dict[str, Any]]]:
        field = self.kind._meta.get_field(name)
        ends = field.m2m_field_name(), field.m2m_reverse_field_name()
        pairs = [(instance, other), *[(other, instance)] * field.remote_field.symmetrical]
        return [(field.remote_field.through, dict(zip(ends, pair, strict=True))) for pair in pairs]

    def _loaded(self, field: Any, value: Any) -> Any:
        """From our driver's form to the one that Django's would have given it."""
        if value is None:
            return value
        if hasattr(field, "range_type") and not isinstance(value, field.range_type):
            return field.range_type(value.lower, value.upper, value.bounds, value.is_empty)
        if isinstance(field, models.GenericIPAddressField):
            return str(value)
        if isinstance(field, models.DateTimeField) and not settings.USE_TZ and value.tzinfo:
            return timezone.make_naive(value)
        if hasattr(field, "from_db_value"):
            raw = json.dumps(value) if field.get_internal_type() == "JSONField" else value
            return field.from_db_value(raw, None, connections[self._alias])
        return value


def _is_converted(field: Any) -> bool:
    special = isinstance(field, models.GenericIPAddressField | models.DateTimeField)
    return special or hasattr(field, "range_type") or hasattr(field, "from_db_value")


def _wrong(field: Any, value: Any) -> HermeticError:
    cause = f"{field} takes a {field.related_model.__name__}, not a {type(value).__name__}"
    return HermeticError("X_TEST_FACTORY_INVALID", cause, "pass one, or its key")


def _hint(field: Any) -> Hint:
    default: Callable[[], object] | None = None
    if getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False):
        default = partial(field.pre_save, type("Blank", (), {})(), True)
    elif field.has_default() and field.default is not None:
        default = lambda: field.get_prep_value(field.get_default())  # noqa: E731
    validators = [*field.default_validators, *field.deconstruct()[3].get("validators", ())]
    limits = [getattr(each, "limit_value", None) for each in validators]
    limits += [getattr(getattr(each, "regex", None), "pattern", None) for each in validators]

    def accepts(text: str) -> bool:
        try:
            for validate in validators:
                validate(field.to_python(text))
        except (ValidationError, TypeError, ValueError, AttributeError):
            return False
        return True

    choices = [str(field.get_prep_value(v)) for v, _ in field.flatchoices if v not in (None, "")]
    constants = [str(limit) for limit in limits if limit is not None and len(str(limit)) < 200]
    checked = validators and not isinstance(field, models.FileField | models.GenericIPAddressField)
    return Hint(default, choices, accepts if checked else None, constants)


_of = cache(_Model)


def model(target: Any) -> _Model | None:
    return _of(target) if isinstance(target, type) and issubclass(target, models.Model) else None


class _Store:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def transaction(self) -> Any:
        return transaction.atomic(self._connection.alias)

    def run(self, sql: str) -> Answer:
        try:
            columns, rows = self._run(sql)
        except DatabaseError as error:
            said = getattr(error.__cause__, "diag", None)
            if said is None or said.sqlstate in (None, _ALREADY_FAILED):
                raise
            with self._connection.cursor() as cursor:
                cursor.execute("rollback to hermetic; release hermetic")
            fields = {"C": said.sqlstate, "M": said.message_primary, "n": said.constraint_name}
            raise Rejected({key: to for key, to in fields.items() if to}) from None
        for at, (_, kind) in enumerate(columns):
            if kind == _JSONB:  # Django has its driver leave it as text.
                rows = [
                    (*row[:at], row[at] and json.loads(row[at]), *row[at + 1 :]) for row in rows
                ]
        return [name for name, _ in columns], rows

    def _run(self, sql: str) -> tuple[list[tuple[str, int]], Any]:
        """Within a savepoint. psycopg2 keeps only the last statement's rows, so needs two trips."""
        with self._connection.cursor() as wrapper:
            cursor, one_trip = wrapper.cursor, self._connection.Database.__name__ == "psycopg"
            wrapper.execute(f"savepoint hermetic; {sql}{'; release hermetic' * one_trip}")
            if one_trip:
                cursor.nextset()
                result = cursor.pgresult  # Its `description` takes longer than the statement.
                fields = range(result.nfields)
                columns = [(result.fname(n).decode(), result.ftype(n)) for n in fields]
            else:
                columns = [(each.name, each.type_code) for each in cursor.description or ()]
            rows = cursor.fetchall() if columns else []
            if not one_trip:
                wrapper.execute("release hermetic")
        return columns, rows


def store(database: str) -> _Store | None:
    for connection in connections.all(initialized_only=True) if apps.ready else ():
        if connection.in_atomic_block and aliases.database_name(connection.alias) == database:
            return _Store(connection)
    return None
