"""`db` in place of pytest-django's, whose work it also does."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import pytest

from hermetic.config import PRIMARY

if TYPE_CHECKING:
    from hermetic.database.handle import Database


@pytest.fixture
def db(request: pytest.FixtureRequest, databases: "Mapping[str, Database]") -> "Database":
    """The test database: url, sql(), value(), changes() and checkpoint(). Django may use it too."""
    if "django.conf" in sys.modules and sys.modules["django.conf"].settings.configured:
        request.getfixturevalue("_django_db_helper")
    return databases[PRIMARY]
