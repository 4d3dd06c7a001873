"""The app on a real server, and the `deploy` fixture."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.browser.deploy import Deploy
    from hermetic.browser.served import Served

_NAME = "_hermetic_served"


@pytest.fixture
def deploy(_hermetic_served: "Served") -> "Deploy":
    """The app on a real server: url, stop(), restart(), new_build(), log() and errors()."""
    from hermetic.browser.deploy import Deploy

    return Deploy(_hermetic_served)


@pytest.fixture(scope="session")
def _hermetic_served(request: pytest.FixtureRequest, mail: object) -> "Served":
    """A session's, so that what the app writes as it starts lasts as long as it does."""
    __tracebackhide__ = True
    from hermetic.browser import served

    app = served.of(request.config.stash[SANDBOX])
    app.start()
    request.config.pluginmanager.register(_Watch(app), "hermetic-server")
    return app


def _uses(item: pytest.Item, *names: str) -> bool:
    return all(name in getattr(item, "fixturenames", ()) for name in names)


class _Watch:
    def __init__(self, app: "Served") -> None:
        self._app = app

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """An app that has ended is started again, before any fixture calls it."""
        __tracebackhide__ = True
        if _uses(item, _NAME):
            _ = self._app.url

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        try:
            return (yield)
        finally:
            if _uses(item, _NAME):
                self._app.report()
