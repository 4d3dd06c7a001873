"""Put our browser under pytest-playwright's fixtures, so that they and its options go on working."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Playwright

    from hermetic.browser.chromium import Chromium
    from hermetic.browser.visit import Visit


@pytest.fixture(scope="session")
def playwright(pytestconfig: pytest.Config) -> "Playwright":
    from hermetic.browser import chromium

    return chromium.of(pytestconfig.stash[SANDBOX]).playwright


@pytest.fixture(scope="session")
def browser(
    request: pytest.FixtureRequest,
    _hermetic_browser: "Chromium",
    browser_name: str,
    connect_options: object,
) -> "Browser":
    __tracebackhide__ = True
    ours = browser_name == "chromium" and not connect_options
    return _hermetic_browser.browser if ours else request.getfixturevalue("browser")


@pytest.fixture
def new_context(_hermetic_visit: "Visit", new_context: Callable[..., Any]) -> Callable[..., Any]:
    return new_context
