"""The `page`, `sign_in` and `budget` fixtures."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import pytest

from hermetic.plugin import accessibility, markers, page, results, their_browser
from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from playwright.sync_api import Page

    from hermetic.api.app import App
    from hermetic.browser.budget import Budget
    from hermetic.browser.chromium import Chromium
    from hermetic.browser.signing import SignIn
    from hermetic.browser.visit import Visit

VISIT = pytest.StashKey["Visit"]()
_BROWSER, _OPTIONS = "_hermetic_browser", "browser_context_args"
_FOR_EVIDENCE = 20  # Seconds.
_THEIRS, _THEIRS_ASYNC = page.THEIRS, "playwright-asyncio"


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    """This early, so that the project's own fixtures of the same names win."""
    if not pluginmanager.has_plugin(_THEIRS_ASYNC):  # Its tests await their page.
        pluginmanager.register(page, "hermetic-page")
    if pluginmanager.has_plugin(_THEIRS):
        pluginmanager.register(their_browser, "hermetic-playwright")


def pytest_configure(config: pytest.Config) -> None:
    if not config.pluginmanager.has_plugin(_THEIRS):
        config.addinivalue_line("markers", f"{_OPTIONS}(**options): for Playwright's new_context")


def pytest_itemcollected(item: pytest.Item) -> None:
    if _BROWSER in getattr(item, "fixturenames", ()):
        item.add_marker("e2e")


@pytest.fixture
def sign_in(_hermetic_app: "App", _hermetic_visit: "Visit", page: "Page") -> "SignIn":
    """sign_in(actor) signs `page` in. With apart=True it returns another user's page."""
    from hermetic.browser.signing import SignIn

    return SignIn(_hermetic_app, _hermetic_visit, page)


@pytest.fixture
def budget(page: "Page") -> "Budget":
    """What a route costs the browser: js_bytes()."""
    from hermetic.browser.budget import Budget

    return Budget(page.context)


@pytest.fixture
def _hermetic_visit(
    request: pytest.FixtureRequest, _hermetic_browser: "Chromium"
) -> "Iterator[Visit]":
    __tracebackhide__ = True
    from hermetic.browser.visit import Visit

    item, config = request.node, request.config
    app = request.getfixturevalue("_hermetic_served") if _needs_the_app(item) else None
    options: dict[str, Any] = {"base_url": app.url} if app else {}
    if "live_server" in item.fixturenames:
        options["base_url"] = str(request.getfixturevalue("live_server"))
    if mark := item.get_closest_marker("timezone"):
        options["timezone_id"] = markers.only_argument(mark)
    if (mark := item.get_closest_marker("locale")) and "_" in str(markers.only_argument(mark)):
        options["locale"] = str(markers.only_argument(mark)).partition(".")[0].replace("_", "-")
    for mark in reversed(list(item.iter_markers(_OPTIONS))):
        options |= mark.kwargs
    traced = config.getoption("tracing", "off") == "off"  # Or else pytest-playwright does it.
    with closing(Visit(_hermetic_browser, app, options, traced=traced)) as item.stash[VISIT]:
        visit = item.stash[VISIT]
        with accessibility.auditing(item) as audit:
            for context in _hermetic_browser.ties:  # Those of wider fixtures.
                audit.watch_context(context)
            visit.on_context.append(audit.watch_context)
            yield visit
    del item.stash[VISIT]


@pytest.fixture(scope="session")
def _hermetic_browser(request: pytest.FixtureRequest, mail: object) -> "Chromium":
    """The app starts while the browser does."""
    __tracebackhide__ = True
    from hermetic.browser import chromium, served

    config, sandbox = request.config, request.config.stash[SANDBOX]
    app = served.of(sandbox) if any(map(_needs_the_app, request.session.items)) else None
    if app:
        app.begin()
    try:
        shared = chromium.of(sandbox)
        if config.pluginmanager.has_plugin(_THEIRS):
            shared.launch_options = request.getfixturevalue("browser_type_launch_args")
        else:
            _ = shared.browser
    finally:
        if app:
            app.start()
    config.pluginmanager.register(_Reports(), "hermetic-visits")
    return shared


def _needs_the_app(item: pytest.Item) -> bool:
    names, config = getattr(item, "fixturenames", ()), item.config
    elsewhere = "live_server" in names or config.getoption("base_url", None)
    return _BROWSER in names and not elsewhere and bool(config.stash[SANDBOX].config.app)


class _Reports:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Outermost, since a swallowed refusal fails the report only there."""
        report = yield
        if report.failed and (visit := item.stash.get(VISIT, None)):
            from hermetic.browser import evidence
            from hermetic.parallel import pace

            with visit.chromium.killed_after(_FOR_EVIDENCE * pace.factor()):
                if crash := visit.crash():
                    results.fail_with(report, [crash])
                lines = evidence.leave(visit, item.nodeid, item.config.invocation_params.dir)
            if lines:
                report.sections.append(("hermetic: the browser", "\n".join(lines)))
        return report
