"""The fixtures. They only hand out what the hooks have already set up."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pytest

from hermetic.config import PRIMARY
from hermetic.doubles.mail import Mail
from hermetic.errors import HermeticError
from hermetic.network.handle import Network
from hermetic.plugin.network import Seal
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from hermetic.database.handle import Database
    from hermetic.determinism.clock import Clock

SANDBOX = pytest.StashKey[Sandbox]()
SEAL = pytest.StashKey[Seal]()


@pytest.fixture(scope="session")
def db(pytestconfig: pytest.Config) -> "Database":
    """The test database: url, sql(), value(), changes() and checkpoint()."""
    __tracebackhide__ = True
    configured = pytestconfig.stash[SANDBOX].databases
    if PRIMARY not in configured:
        raise HermeticError(
            "X_TEST_FIXTURE_UNAVAILABLE",
            "`db` needs a database, and none is configured",
            "add [tool.hermetic.database] to pyproject.toml",
        )
    return configured[PRIMARY]


@pytest.fixture(scope="session")
def databases(pytestconfig: pytest.Config) -> "Mapping[str, Database]":
    """Every configured database by name. The main one is "db"."""
    return pytestconfig.stash[SANDBOX].databases


@pytest.fixture(scope="session")
def clock(pytestconfig: pytest.Config) -> "Clock":
    """The time in Python, Postgres and child processes: now(), advance() and set()."""
    return pytestconfig.stash[SANDBOX].controls.clock


@pytest.fixture(scope="session")
def network(pytestconfig: pytest.Config) -> Network:
    """The way out: mock(), allow(), offline(), drop(), online(), requests and cassette()."""
    return pytestconfig.stash[SEAL].network


@pytest.fixture(scope="session")
def mail(pytestconfig: pytest.Config) -> Mail:
    """Catches the test's mail: outbox, last_to() and fail_once()."""
    (caught := pytestconfig.stash[SEAL].mail)._catch(True)
    return caught
