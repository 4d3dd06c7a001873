"""`db` in place of pytest-django's, whose work it also does."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import pytest

from hermetic.config import PRIMARY
from hermetic.plugin.evals import EvalTest

if TYPE_CHECKING:
    from hermetic.database.handle import Database

_RUN_THE_APP = frozenset(("_hermetic_jobs", "_hermetic_app", "_hermetic_any_app"))


def _has_settings() -> bool:
    """Without them, pytest-django skips a test that asks for its database."""
    return "django.conf" in sys.modules and sys.modules["django.conf"].settings.configured


@pytest.fixture
def db(request: pytest.FixtureRequest, databases: "Mapping[str, Database]") -> "Database":
    """The test database: url, sql(), value(), changes() and checkpoint(). Django may use it too."""
    if _has_settings():
        request.getfixturevalue("_django_db_helper")
    return databases[PRIMARY]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """These fixtures and evals run the app here, and pytest-django would keep it from its rows."""
    for item in items if _has_settings() else ():
        runs_the_app = not _RUN_THE_APP.isdisjoint(getattr(item, "fixturenames", ()))
        runs_the_app |= isinstance(item, EvalTest)
        if runs_the_app and not item.get_closest_marker("django_db"):
            item.add_marker(pytest.mark.django_db(databases="__all__"))
