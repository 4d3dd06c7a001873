"""The fixtures that make rows and watch statements."""

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

import pytest

from hermetic import ledger
from hermetic.config import PRIMARY
from hermetic.errors import HermeticError
from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.factories.handle import Factories
    from hermetic.factories.seeds import Seed
    from hermetic.loops.handle import Statements

_STATEMENTS = pytest.StashKey["Statements"]()


@pytest.fixture(scope="session")
def factory() -> "Factories":
    """Rows for any table or model: create(), create_list(), build(), attributes_for() and graph()."""
    from hermetic.factories.handle import Factories

    return Factories()


@pytest.fixture(scope="session")
def seed() -> "Callable[[str], Seed]":
    """Stores a named seed's rows: seed("two-orgs").pick("acme")."""
    from hermetic.factories import seeds

    return seeds.run


@pytest.fixture
def statements(request: pytest.FixtureRequest) -> "Statements":
    """Fails the test on an N+1 loop: all(), count(), shapes() and verdicts()."""
    from hermetic.database import taps
    from hermetic.integrations import orms
    from hermetic.loops.handle import Statements

    taps.install()
    made = request.node.stash[_STATEMENTS] = Statements(orms.eager_load)
    return made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    if (watched := item.stash.get(_STATEMENTS, None)) is None:
        return (yield)
    from hermetic.database import observer

    database = item.config.stash[SANDBOX].databases.get(PRIMARY)
    journaled = (
        database and item.config.stash[SANDBOX].config.databases[PRIMARY].isolation == "journal"
    )
    before = database.changes() if database and journaled else None
    own_calls, observer.everything = observer.own_calls, watched._seen
    try:
        yield
    finally:
        observer.everything = None
        for verdict in watched.verdicts():
            ledger.record(verdict)
    unheard = not watched._seen and own_calls == observer.own_calls
    if unheard and database and journaled and database.changes() != before:
        ledger.record(
            HermeticError(
                "X_STATEMENTS_UNOBSERVED",
                "rows changed but no statement was observed, so no loop could have been found",
                "run the code in the test's process, on psycopg, psycopg2, asyncpg or pg8000",
            )
        )
