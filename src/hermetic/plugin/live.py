"""The `subscribe` fixture."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.live.handle import Subscribe

_DEAF = pytest.StashKey[bool]()


def pytest_collection_finish(session: pytest.Session) -> None:
    """Cloning the database anew ends the connection on which a running app listens."""

    def note() -> None:
        if sandbox in getattr(sys.modules.get("hermetic.api.app"), "_apps", ()):
            session.config.stash[_DEAF] = True

    if sandbox := session.config.stash.get(SANDBOX, None):
        sandbox.on_new_schema.append(note)


@pytest.fixture
def subscribe(
    pytestconfig: pytest.Config, _hermetic_any_app: None, mail: object
) -> "Iterator[Subscribe]":
    """Follows what is pushed: websocket(), events(), channel(), table() and as_(actor)."""
    __tracebackhide__ = True
    from hermetic.live.handle import Subscribe
    from hermetic.live.hub import Hub

    hub = Hub(pytestconfig.stash[SANDBOX])
    try:
        if pytestconfig.stash.get(_DEAF, False):
            from hermetic.live import links

            pytestconfig.stash[_DEAF] = False
            links.restart(hub.app())
        yield Subscribe(hub)
    finally:
        hub.close()


@pytest.fixture(scope="session")
def _hermetic_any_app(request: pytest.FixtureRequest) -> None:
    """Starts it before the test has rows for its lifespan to see. Tables need no app."""
    __tracebackhide__ = True
    if request.config.stash[SANDBOX].config.app:
        request.getfixturevalue("_hermetic_app")
