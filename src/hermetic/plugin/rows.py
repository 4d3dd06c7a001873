"""The fixtures that make rows and watch statements."""

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

import pytest

from hermetic import ledger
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
def statements(request: pytest.FixtureRequest) -> "Generator[Statements]":
    """Fails the test on an N+1 loop: all(), count(), shapes() and verdicts()."""
    from hermetic.integrations import orms
    from hermetic.loops.handle import Statements
    from hermetic.loops.recording import recording

    with recording() as heard:
        made = Statements(heard, orms.eager_loads, str(request.path))
        request.node.stash[_STATEMENTS] = made
        yield made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    check = _expect_to_hear(item) if _STATEMENTS in item.stash else None
    try:
        yield
    finally:
        # The body itself may have asked for the fixture.
        if (watched := item.stash.get(_STATEMENTS, None)) is not None:
            del item.stash[_STATEMENTS]
            watched._recording.stop()
            for verdict in watched.verdicts():
                ledger.record(verdict)
    if check:
        check()


def _expect_to_hear(item: pytest.Item) -> Callable[[], None]:
    """Forget the fixtures' statements. Returns the check that the body did not write unheard."""
    from hermetic.database import observer

    heard, sandbox = item.stash[_STATEMENTS]._recording, item.config.stash[SANDBOX]
    heard.seen.clear()
    journaled = [
        database
        for name, database in sandbox.databases.items()
        if sandbox.config.databases[name].isolation == "journal"
    ]
    own_calls, before = observer.own_calls, [database.changes() for database in journaled]

    def check() -> None:
        if heard or own_calls != observer.own_calls:
            return
        if before != [database.changes() for database in journaled]:
            ledger.record(
                HermeticError(
                    "X_STATEMENTS_UNOBSERVED",
                    "rows changed but no statement was observed, so no loop could have been found",
                    "run the code in the test's process, on psycopg, psycopg2, asyncpg or pg8000",
                )
            )

    return check


def pytest_assertrepr_compare(op: str, left: object, right: object) -> list[str] | None:
    from hermetic.database.rows import explain

    return explain(op, left, right)
