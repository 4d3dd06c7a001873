"""The `page` fixture, apart from the others since another plugin's may have to stand."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from playwright.sync_api import BrowserContext, Page

    from hermetic.browser.visit import Visit

THEIRS = "playwright"
"""The name that pytest-playwright is registered under."""


@pytest.fixture
def page(request: pytest.FixtureRequest, _hermetic_visit: "Visit") -> "Page":
    """Playwright's page, in a context of its own, with the app as its base URL."""
    __tracebackhide__ = True
    if request.config.pluginmanager.has_plugin(THEIRS):
        context: BrowserContext = request.getfixturevalue("context")
        return context.new_page()
    return _hermetic_visit.page()
