"""The app on a real server, and the `deploy` fixture."""

import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from hermetic import layout
from hermetic.errors import tail
from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.browser.deploy import Deploy
    from hermetic.browser.served import Served

_VISIT = "_hermetic_visit"
"""The browser's fixture, which asks for the app only as it is set up."""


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

    app = served.of(sandbox := request.config.stash[SANDBOX])
    app.begin()
    runs_jobs = any(_names(item, "_hermetic_jobs") for item in filter(_uses, request.session.items))
    try:
        if runs_jobs and sandbox.config.app:  # Its tasks run in this process.
            layout.load(sandbox.config.root, sandbox.config.app, "app")
    finally:
        app.start()
    dbos = sys.modules.get("hermetic.integrations.queues.dbos.background")
    if runs_jobs and dbos and not dbos.launched():  # Then the lifespan launches it.
        request.getfixturevalue("_hermetic_app")
    request.config.pluginmanager.register(_Watch(app), "hermetic-server")
    return app


def _names(item: pytest.Item, fixture: str) -> bool:
    return fixture in getattr(item, "fixturenames", ())


def _uses(item: pytest.Item) -> bool:
    return _names(item, "_hermetic_served") or _names(item, _VISIT)


class _Watch:
    def __init__(self, app: "Served") -> None:
        self._app = app

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """An app that has ended is started again, before any fixture calls it."""
        __tracebackhide__ = True
        if _uses(item):
            _ = self._app.url

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        if not _uses(item):
            return (yield)
        self._app.follow_markers()
        try:
            return (yield)
        finally:
            self._app.report()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A browser's test saves the log with its screenshot."""
        report = yield
        if report.failed and _uses(item) and not _names(item, _VISIT):
            report.sections.append(("server log", tail(self._app.log()) or "(empty)"))
        return report
