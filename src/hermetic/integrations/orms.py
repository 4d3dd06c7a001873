"""The ORMs that the app has loaded."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

_HOMES = {"django.db.models": "django", "sqlalchemy.orm": "sqlalchemy"}


def loaded(module: str) -> list[Any]:
    homes = (home for name, home in _HOMES.items() if name in sys.modules)
    names = (f"hermetic.integrations.{home}.{module}" for home in homes)
    return [sys.modules.get(name) or import_module(name) for name in names]


def lend_to(models: Any) -> None:
    """Takes the module hermetic.factories.models."""
    models.orms = lambda: loaded("models")


def eager_loads(table: str, columns: Sequence[str]) -> list[tuple[str, str, str]]:
    """Each relation that would load these rows: its own table, its name, and the fix."""
    return [relation for orm in loaded("eager") for relation in orm.loads(table, columns)]


def lend_to_scale(scale: Any) -> None:
    """Takes the module hermetic.exercise.scale."""
    scale.eager_loads = eager_loads


def lend_to_plans(wording: Any) -> None:
    """Takes the module hermetic.exercise.plans.wording."""
    wording.declare = lambda *index: next(
        filter(None, (orm.declare(*index) for orm in loaded("indexes"))), None
    )
