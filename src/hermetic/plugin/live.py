"""The `subscribe` fixture."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.live.handle import Subscribe


@pytest.fixture
def subscribe(request: pytest.FixtureRequest, mail: object) -> "Iterator[Subscribe]":
    """Follows what is pushed: websocket(), events(), channel(), table() and as_(actor)."""
    __tracebackhide__ = True
    from hermetic.live.handle import Subscribe
    from hermetic.live.hub import Hub

    hub = Hub(request.config.stash[SANDBOX], lambda: request.getfixturevalue("_hermetic_app"))
    yield Subscribe(hub)
    hub.close()
