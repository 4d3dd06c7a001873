"""The `api` fixture."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.api.app import App
    from hermetic.api.client import Api


@pytest.fixture
def api(_hermetic_app: "App", mail: object) -> "Api":
    """A client of the app in this process: get(), post(), as_(actor) and contract()."""
    from hermetic.api.client import Api

    _hermetic_app.listen_again()
    return Api(_hermetic_app, _run_contract)


@pytest.fixture(scope="session")
def _hermetic_app(pytestconfig: pytest.Config) -> "Iterator[App]":
    """A session's, so that what the lifespan writes lasts as long as it does."""
    __tracebackhide__ = True
    from hermetic.api import app

    started = app.of(pytestconfig.stash[SANDBOX])
    yield started
    started.close()


@pytest.fixture(scope="session")
def _hermetic_any_app(request: pytest.FixtureRequest) -> None:
    """Starts it before the test has rows for its lifespan to see. There need be no app."""
    __tracebackhide__ = True
    if request.config.stash[SANDBOX].config.app:
        request.getfixturevalue("_hermetic_app")


def _run_contract(*args: Any, **keywords: Any) -> Any:
    __tracebackhide__ = True
    from hermetic.exercise import contracts

    return contracts.run(*args, **keywords)
