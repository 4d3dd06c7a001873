"""The `sign_in` fixture's object."""

from typing import Any

from playwright.sync_api import Page

from hermetic.api.app import App
from hermetic.browser.visit import Visit
from hermetic.errors import HermeticError


class SignIn:
    def __init__(self, app: App, visit: Visit, page: Page) -> None:
        self._app, self._visit, self._page = app, visit, page

    def __call__(self, actor: Any, *, apart: bool = False) -> Page:
        """Sign `page` and its tabs in as this row or instance, or out with None, and return it.

        With `apart`, return a new page that shares no cookies or storage with any other.
        The actor's headers go to the app's host and port alone, even after a redirect.
        """
        __tracebackhide__ = True
        page = self._visit.context().new_page() if apart else self._page
        ties = self._visit.chromium.ties.get(page.context)
        if not (ties and ties.base_url.startswith("http://")):
            cause = "sign_in needs hermetic's own Chromium, with the app as its base URL"
            raise HermeticError("X_SIGN_IN_FAILED", cause, "run it without --base-url or --browser")
        ties.sign_in(ties.base_url, {} if actor is None else self._app.credentials(actor))
        return page
