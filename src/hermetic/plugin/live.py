"""The `subscribe` fixture."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import pytest

from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.live.handle import Subscribe


@pytest.fixture
def subscribe(
    pytestconfig: pytest.Config, _hermetic_any_app: None, mail: object
) -> "Iterator[Subscribe]":
    """Follows what is pushed: websocket(), events(), channel(), table() and as_(actor)."""
    __tracebackhide__ = True
    from hermetic.live.handle import Subscribe
    from hermetic.live.hub import Hub

    with closing(Hub(sandbox := pytestconfig.stash[SANDBOX])) as hub:
        if sandbox.config.app:
            hub.app()  # If its lifespan must run again, that too is before the test has rows.
        yield Subscribe(hub)
