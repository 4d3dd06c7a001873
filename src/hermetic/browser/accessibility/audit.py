"""Follow every tab of a browser through one test, and read each at the right moments.

A document is read when it has loaded, as it is being left, and after the test's body. A script
holds a page that is being left at a breakpoint, since a read that only raced the navigation
would miss some. No other read pauses the page: Chromium drops input while it is paused.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, wraps
from typing import Any

from playwright.sync_api import BrowserContext, CDPSession, Error, Page

from hermetic.browser.accessibility.reading import WORLD, Json, Reading
from hermetic.browser.accessibility.rules import Allowance, Finding, allowance, bare
from hermetic.browser.turns import meanwhile, turn
from hermetic.errors import HermeticError

_HOLD = "if (window === top) addEventListener('beforeunload', () => { debugger; }, true)"
_NAVIGATIONS = ("goto", "reload", "go_back", "go_forward")
_ATTEMPTS = 4
_LAST_LOAD_MS = 2000
_attached: "dict[Page, _Tab]" = {}
"""A tab that outlives its test is kept for the next: detaching would wait on a page that hangs."""


class Audit:
    def __init__(self) -> None:
        self.allowances: list[Allowance] = []
        self.findings: dict[tuple[str, ...], Finding] = {}
        self.errors: list[HermeticError] = []
        self.is_over = False
        self._undo = ExitStack()
        self._tabs: dict[Page, _Tab] = {}

    def allow(self, *given: str, **named: str) -> None:
        """Takes a role, a selector and a reason, and covers the reads from now on."""
        __tracebackhide__ = True
        self.allowances.append(allowance(*given, **named))

    def finish(self) -> list[Finding]:
        """Read each open tab once more. Raises if any could not be read, now or earlier."""
        __tracebackhide__ = True
        self._read_last(None)
        self.close()
        if self.errors:
            raise self.errors[0].with_traceback(None)
        return list(self.findings.values())

    def close(self) -> None:
        self.is_over = True
        self._undo.close()

    def _around(
        self, owner: object, name: str, before: Callable[[], None], after: Callable[[], None]
    ) -> None:
        """Playwright has no event for a close to come, nor a way to wait for a listener."""
        original = getattr(owner, name)

        @wraps(original)
        def method(*arguments: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            before()
            result = original(*arguments, **options)
            after()
            return result

        setattr(owner, name, method)
        self._undo.callback(setattr, owner, name, original)

    def watch_context(self, context: BrowserContext) -> None:
        """Its tabs, those to come as well, until `close`."""
        context.on("page", self._watch_page)
        self._undo.callback(context.remove_listener, "page", self._watch_page)
        self._around(context, "close", partial(self._read_last, context), _nothing)
        self._around(context, "new_page", _nothing, self._settle)
        for page in context.pages:
            self._watch_page(page)

    def _watch_page(self, page: Page) -> None:
        self._tabs[page] = tab = _attached.get(page) or _Tab(self, page)
        tab.audit = self
        for name in _NAVIGATIONS:
            self._around(page, name, tab.settle, tab.arrive)
        self._around(page, "close", tab.read_last, _nothing)
        if page not in _attached:
            tab.attach()

    def _settle(self) -> None:
        for tab in list(self._tabs.values()):
            tab.settle()

    def _read_last(self, context: BrowserContext | None) -> None:
        for page, tab in list(self._tabs.items()):
            if context in (None, page.context):
                tab.read_last()


def prepare(page: Page) -> None:
    """Attach to a tab before its test begins. If this fails, that test's audit tries again."""
    (nobody := Audit()).close()
    _Tab(nobody, page).attach()


def _nothing() -> None:
    pass


class _Tab:
    """Listeners run in turns with the test, whenever it is inside a call to Playwright."""

    def __init__(self, audit: Audit, page: Page) -> None:
        self.audit, self._page = audit, page
        self._session: CDPSession | None = None
        self._busy, self._top = 0, ""
        self._changed = asyncio.Event()
        self._stale = self._refreshing = self._leaving = self._gone = False

    def attach(self) -> None:
        self._page.on("crash", self._crashed)
        self._page.on("close", self._closed)
        self._unless_it_crashes(self._attach)

    def _attach(self) -> None:
        with self._working():
            session = self._page.context.new_cdp_session(self._page)
            session.on("Debugger.paused", self._leave)
            session.on("Page.frameStartedLoading", self._started)
            session.on("Page.frameNavigated", self._navigated)
            session.on("Page.frameStoppedLoading", self._stopped)
            session.on("Page.loadEventFired", self._refresh)
            session.on("Page.navigatedWithinDocument", self._stopped)
            session.on("Page.navigatedWithinDocument", self._refresh)
            self._session = session
            try:
                session.send("Debugger.enable")
            except Error as error:
                if "prohibited" not in error.message:  # With scripts off, only loads are read.
                    raise
            session.send("Page.enable")
            script = {"source": _HOLD, "worldName": WORLD, "runImmediately": True}
            session.send("Page.addScriptToEvaluateOnNewDocument", script)
            _attached[self._page] = self

    def settle(self) -> None:
        """Wait for the reads that listeners have begun."""
        while self._busy and self._is_open():
            self._changed.clear()
            with turn(self._page._loop):  # Its public waits poll, and fill the trace.
                self._page._sync(self._changed.wait())

    def arrive(self) -> None:
        """A round trip, so that the end of the load is heard of before the test goes on."""
        self._unless_it_crashes(self._round_trip)

    def _round_trip(self) -> None:
        if self._session and self._is_open() and not self._leaving:
            with suppress(Error):
                self._session.send("Runtime.getIsolateId")

    def read_last(self) -> None:
        with suppress(Error):  # A page that never ends is read as far as it has come.
            self._page.wait_for_load_state(timeout=_LAST_LOAD_MS)
        self.settle()
        if not self._leaving:  # It was read then, and answers nothing until the next one comes.
            self._unless_it_crashes(self._read)

    def _unless_it_crashes(self, work: Callable[[], None]) -> None:
        """What is sent to a renderer that has just died is never answered, so `settle` waits."""

        def run() -> None:
            try:
                work()
            except Exception as error:  # A driver that has died raises a plain one.
                self._unreadable(repr(error))
            finally:
                self._busy -= 1
                self._changed.set()

        self._busy += 1
        meanwhile(self._page, run)
        self.settle()

    def _is_open(self) -> bool:
        return not self._gone and not self._page.is_closed()

    def _leave(self) -> None:
        assert self._session
        with self._working():
            try:
                self._read()
            finally:
                self._session.send("Debugger.resume")

    def _started(self, event: Json) -> None:
        self._leaving |= event["frameId"] == self._top

    def _navigated(self, event: Json) -> None:
        if "parentId" not in event["frame"]:
            self._top, self._leaving = event["frame"]["id"], False

    def _stopped(self, event: Json) -> None:
        if event["frameId"] == self._top:
            self._leaving = False  # A download, or an answer with no content, leaves it in place.
        else:
            self._refresh()

    def _refresh(self) -> None:
        """Events that come during a read share the next one."""
        self._stale = True
        if not self._refreshing:
            self._refreshing = True
            while self._stale and not self._leaving:
                self._stale = False
                self._read()
            self._refreshing = False

    def _read(self) -> None:
        with self._working():
            for attempts_left in reversed(range(_ATTEMPTS)):
                if self.audit.is_over or not self._session or not self._is_open():
                    return
                try:
                    found = Reading(self._page, self.audit.allowances).findings(self._session)
                except Error:  # Most often a document was replaced under the read.
                    if not attempts_left:
                        raise
                else:
                    for finding in found:
                        self.audit.findings.setdefault(finding.identity, finding)
                    return

    @contextmanager
    def _working(self) -> Iterator[None]:
        """An error is kept for the end, where it cannot pass for the body's own."""
        self._busy += 1
        try:
            yield
        except HermeticError as error:
            self.audit.errors.append(error)
        except Error as error:
            if self._is_open():
                self._unreadable(error.message)
        finally:
            self._busy -= 1
            self._changed.set()

    def _closed(self, page: Page) -> None:
        _attached.pop(page, None)
        self._changed.set()

    def _crashed(self, _: Page) -> None:
        self._gone = True
        self._changed.set()
        self._unreadable("the tab crashed")

    def _unreadable(self, why: str) -> None:
        cause = f"the accessibility tree of {bare(self._page.url)} could not be read: {why}"
        fix = "end the test on a page that is alive and has stopped navigating"
        self.audit.errors.append(HermeticError("X_E2E_A11Y_UNREADABLE", cause, fix))
