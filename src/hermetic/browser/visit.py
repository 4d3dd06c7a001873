"""One test's contexts in the browser."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from playwright.sync_api import BrowserContext, Page, WebError

from hermetic.browser.chromium import Chromium
from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from hermetic.browser.served import Served


class Visit:
    """While it lasts, `browser.new_context()` comes here too."""

    def __init__(
        self, chromium: Chromium, app: "Served | None", options: dict[str, Any], *, traced: bool
    ) -> None:
        self.chromium, self.app, self.options, self.traced = chromium, app, options, traced
        self.contexts: list[BrowserContext] = []
        self.on_context: list[Callable[[BrowserContext], None]] = []
        self.script_errors: list[str] = []
        self._crashed: list[str] = []
        chromium.opener = self.context

    def context(self, **options: Any) -> BrowserContext:
        __tracebackhide__ = True
        context = self.chromium.context(**self.options | options)
        if self.traced:
            trace(context)
        self._take(context)
        return context

    def page(self) -> Page:
        """In a context of its own."""
        __tracebackhide__ = True
        page = self.chromium.page(trace if self.traced else id, **self.options)
        self._take(page.context)
        self._watch(page)
        return page

    def _take(self, context: BrowserContext) -> None:
        self.contexts.append(context)
        for listener in self.on_context:
            listener(context)
        context.on("page", self._watch)
        context.on("weberror", self._note)

    def crash(self) -> HermeticError | None:
        if self.contexts and not self.chromium.alive():
            cause = "the browser died during the test, and the next test gets a new one"
        elif self._crashed:
            cause = f"the page at {self._crashed[0]} crashed"
        else:
            return None
        fix = "run the test by itself; if it passes, memory was short, so use fewer workers"
        return HermeticError("X_BROWSER_CRASHED", cause, fix)

    def close(self) -> None:
        """Once this returns, no page can reach the app, and the app has no request in flight."""
        self.chromium.opener = self.chromium.context
        for context in self.contexts:
            self.chromium.dismiss(context)
        if self.app:
            self.app.quiet()

    def _watch(self, page: Page) -> None:
        page.on("crash", lambda _: self._crashed.append(page.url))

    def _note(self, raised: WebError) -> None:
        self.script_errors.append(raised.error.stack or raised.error.message)


def trace(context: BrowserContext) -> None:
    """A test that starts a trace of its own takes the place of ours."""
    tracing = context.tracing
    tracing.start(snapshots=True)

    def start(**options: Any) -> None:
        del tracing.start
        with suppress(Exception):
            tracing.stop()
        tracing.start(**options)

    vars(tracing)["start"] = start
