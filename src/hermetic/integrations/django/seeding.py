"""Django's models, as the exercise pass seeds them."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.files.storage import FileSystemStorage
from django.db.models import FileField

from hermetic.database.catalog import Table
from hermetic.factories.rules import Hint
from hermetic.integrations.django import models


def _kind(table: Table) -> Any:
    kinds = apps.get_models() if apps.ready else ()
    return next((k for k in kinds if not k._meta.proxy and models._table(k) == table.name), None)


def hints(table: Table) -> dict[str, Hint]:
    if (kind := _kind(table)) is None:
        return {}
    found = models._of(kind).hints(table) | {name: Hint(form="{}.png") for name in files(table)}
    numbers, one = count(1), Hint(lambda: 1)
    if hasattr(kind, "steplen"):  # Each row is a root of treebeard's tree.
        found |= {"path": Hint(lambda: str(next(numbers)).zfill(kind.steplen)), "depth": one}
    return {name: hint for name, hint in found.items() if name in table.columns}


def hashed(password: str) -> str | None:
    if not (apps.ready and apps.is_installed("django.contrib.auth")):
        return None
    from django.contrib.auth.hashers import make_password

    return str(make_password(password, salt="hermetichermetichermetic"))


def pointers() -> dict[str, str]:
    return {
        _place(field): _place(field.target_field)
        for kind in (apps.get_models(include_auto_created=True) if apps.ready else ())
        for field in kind._meta.local_concrete_fields
        if field.is_relation
    }


def _place(field: Any) -> str:
    return f"{models._table(field.model)}.{field.column}"


def files(table: Table) -> dict[str, Callable[[str], Path | None]]:
    fields = kind._meta.local_concrete_fields if (kind := _kind(table)) else ()
    return {
        field.column: partial(_path, field.storage)
        for field in fields
        if isinstance(field, FileField) and field.column in table.columns
    }


def _path(storage: Any, name: str) -> Path | None:
    return Path(storage.path(name)) if isinstance(storage, FileSystemStorage) else None
