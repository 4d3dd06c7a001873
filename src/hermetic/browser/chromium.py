"""This process's Chromium, launched on first use and again if it has died."""

import os
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import psutil

from hermetic import extras, trees
from hermetic.determinism.shared import SEED
from hermetic.errors import HermeticError, tail
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from playwright.sync_api import Browser, BrowserContext, Page, Playwright

    from hermetic.browser.relay import Relay
    from hermetic.browser.ties import Ties

INSTALL = "python -m playwright install --with-deps chromium  # or: apt-get install chromium"

_SHELLS = ("chromium-headless-shell", "chrome-headless-shell")
_DOWNLOADED_SHELL = r"\1chromium_headless_shell\2"
_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge")
_PLACES = tuple(
    f"/Applications/{name}.app/Contents/MacOS/{name}"
    for name in ("Chromium", "Google Chrome", "Microsoft Edge")
)
# Chromium heeds only the last such list, so ours begins with all of Playwright's.
_DISABLED = (
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,LensOverlay",
    "HttpsFirstBalancedModeAutoEnable,MediaRouter,PaintHolding,ThirdPartyStoragePartitioning",
    "SuppressFullscreenFromUnfocusedView,AvoidCorsURLLoaderRestartOnRedirect,OptimizationHints",
    "TcpPortRandomizationWin,NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch",
    "msForceBrowserSignIn,msEdgeUpdateLaunchServicesPreferredVersion",
    "AutofillServerCommunication",
    # These cost each window three processes that no test sees, and each navigation a new frame.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,SpareRendererForSitePerProcess",
    "RenderDocument",
)
_ARGUMENTS = (
    f"--disable-features={','.join(_DISABLED)}",
    "--disable-background-networking",
    # A context's names are resolved by its relay. Whatever the browser itself asks for has none.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    # It meets only our mocks' certificates. Those of allowed hosts are checked by the relay.
    "--ignore-certificate-errors",
    # Drawing in software and in the browser's own process is cheapest, as is a window at rest.
    *("--disable-gpu", "--in-process-gpu", "--force-prefers-reduced-motion"),
)
_DEFAULTS: dict[str, Any] = {"timezone_id": "UTC", "locale": "en-US", "ignore_https_errors": True}
_LAUNCH_MILLISECONDS, _ATTEMPTS = 25_000, 2
_browsers: "dict[Sandbox, Chromium]" = {}


def of(sandbox: Sandbox) -> "Chromium":
    __tracebackhide__ = True
    if sandbox not in _browsers:
        _browsers[sandbox] = Chromium(sandbox)
        sandbox.on_close(_browsers[sandbox].close)
    return _browsers[sandbox]


def find(playwright: "Playwright | None" = None, *, headless: bool = True) -> str:
    """CHROME_PATH, else a headless shell, else a whole browser: installed, or else downloaded.

    A shell opens a window for less than half the work.
    """
    __tracebackhide__ = True
    if given := os.environ.get("CHROME_PATH"):
        if found := shutil.which(given):
            return found
        cause = f"CHROME_PATH is {given}, which is no program"
        raise HermeticError("X_BROWSER_MISSING", cause, "correct CHROME_PATH, or unset it")
    if headless and (found := _first(_SHELLS)):
        return found
    own = playwright or _start()
    download = own.chromium.executable_path
    if not playwright:
        _stop(own)
    beside = re.match(r"(.*/)chromium(-\d+)/", download) if headless else None
    shells = Path(beside.expand(_DOWNLOADED_SHELL)).glob("*/*headless?shell") if beside else ()
    if found := _first([*map(str, shells), *_NAMES, *_PLACES, download]):
        return found
    raise HermeticError("X_BROWSER_MISSING", "no Chromium, Chrome or Edge was found", INSTALL)


def _first(programs: Iterable[str]) -> str | None:
    return next(filter(None, map(shutil.which, programs)), None)


class Chromium:
    """Use it from the thread that made it."""

    def __init__(self, sandbox: Sandbox) -> None:
        __tracebackhide__ = True
        self.sandbox, self._thread, self._process = sandbox, threading.get_ident(), os.getpid()
        self.playwright = _start(sandbox.gate.policy.folder)
        self.launch_options: dict[str, Any] = {}
        self.ties: dict[BrowserContext, Ties] = {}
        self.opener: Callable[..., BrowserContext] = self.context
        """What the browser's own `new_context` and `new_page` call."""
        self._browser: Browser | None = None
        self._spare: Callable[[], tuple[Ties, Page] | None] | None = None
        self._last_asked: object = None
        self._relays: WeakSet[Relay] = WeakSet()
        self._following = False
        self._launched: list[psutil.Process] = []
        from hermetic.browser import turns

        turns.before_a_call.append(self._follow)
        sandbox.controls.servers.append(self)
        sandbox.gate.on_update.append(self._follow_the_gate)

    @property
    def browser(self) -> "Browser":
        __tracebackhide__ = True
        if not (self._browser and self._browser.is_connected()):
            self._browser = self._launch()
            vars(self._browser).update(
                new_context=lambda **options: self.opener(**options), new_page=self._new_page
            )
        return self._browser

    @property
    def _headless(self) -> bool:
        return bool(self.launch_options.get("headless", True)) and not os.environ.get("PWDEBUG")

    def context(self, *, posed: bool = False, **options: Any) -> "BrowserContext":
        """Sealed and on the sandbox's clock. It takes Playwright's options, other than `proxy`.

        `posed` is for pictures: no timer of a second or more moves its pages' `Date`.
        """
        __tracebackhide__ = True
        ties = self._untied(options)
        ties.posed = posed
        return self._tie(ties, options)

    def page(self, prepare: "Callable[[BrowserContext], object]", **options: Any) -> "Page":
        """In a new context, which is first given to `prepare`.

        Opening a window is half of a short test. So once the same options have come twice in a
        row, the next is opened while this one is in use.
        """
        __tracebackhide__ = True
        from hermetic.browser import turns
        from hermetic.browser.accessibility import audit

        def open_one(*, patiently: bool = True) -> "tuple[Ties, Page]":
            ties = self._untied(options, patiently=patiently)
            prepare(ties.context)
            audit.prepare(page := ties.context.new_page())
            return ties, page

        spare, self._spare = self._spare and self._spare(), None
        again, self._last_asked = self._last_asked == (prepare, options), (prepare, options)
        if spare and not (again and _answers(spare[1])):
            spare[0].relay.close()
            self.dismiss(spare[0].context)
            spare = None
        ties, page = spare or open_one()
        self._tie(ties, options)
        if again and self._headless:
            self._spare = turns.meanwhile(self.playwright, lambda: open_one(patiently=False))
        return page

    def _untied(self, options: dict[str, Any], *, patiently: bool = True) -> "Ties":
        """`patiently` launches another browser if this one turns out to be dead."""
        __tracebackhide__ = True
        from hermetic.browser.ties import Ties

        ties = Ties(self.sandbox, options.get("base_url") or "")
        options = _DEFAULTS | options
        options["proxy"] = {"server": ties.relay.url, "bypass": "<-loopback>"}
        self._relays.add(ties.relay)
        browser = self.browser if patiently else self._browser
        assert browser
        try:
            ties.context = type(browser).new_context(browser, **options)
        except Exception:
            if not patiently or self.alive():
                ties.relay.close()
                raise
            ties.context = type(browser).new_context(self.browser, **options)
        return ties

    def _tie(self, ties: "Ties", options: dict[str, Any]) -> "BrowserContext":
        context, seed = ties.context, self.sandbox.controls.shared.cells[SEED] + len(self.ties)
        ties.tie(seed, offline=bool(options.get("offline")))
        self.ties[context] = ties
        context.on("close", lambda _: self._forget(context))
        return context

    def dismiss(self, context: "BrowserContext") -> None:
        """Close it, whatever has become of it or of the browser."""
        self._forget(context)
        with suppress(Exception):
            context.close()

    def alive(self) -> bool:
        """Asks the browser, since Playwright hears of a death only during a call."""
        if self._browser is None:
            return False
        try:
            self._browser.new_browser_cdp_session().detach()
        except Exception:  # A driver that has died raises a plain one.
            self._discard()
            return False
        return True

    def set(self, dial: int, draws: int | None = None) -> None:
        """The sandbox tells us of the clock as it tells its databases."""
        self._follow()

    def expect(self, draws: int) -> None:
        pass

    def close(self) -> None:
        from hermetic.browser import turns

        if os.getpid() == self._process:
            del _browsers[self.sandbox]
            turns.before_a_call.remove(self._follow)
            self.ties.clear()
            for relay in list(self._relays):
                relay.close()
            self._stop()

    def _stop(self) -> None:
        """A browser that is stuck does not notice that its driver has died."""
        _stop(self.playwright)
        self._kill()

    @contextmanager
    def killed_after(self, seconds: float) -> Iterator[None]:
        """For calls outside a test's deadline, most of which Playwright does not time."""
        from hermetic.browser import turns

        timer = turns.after(self.playwright, seconds, self._kill)
        try:
            yield
        finally:
            timer.cancel()

    def _kill(self) -> None:
        for leader in self._launched:
            if leader.is_running():
                trees.end_group(leader.pid)

    def _new_page(self, **options: Any) -> "Page":
        page = self.opener(**options).new_page()
        vars(page)["close"] = lambda **_: self.dismiss(page.context)
        return page

    def _follow_the_gate(self) -> None:
        for ties in list(self.ties.values()) if self.sandbox.gate.policy.offline else ():
            ties.relay.cut()
        self._follow()

    def _follow(self) -> None:
        """From another thread, it is left to the next call to Playwright."""
        if self.ties and not self._following and threading.get_ident() == self._thread:
            self._following = True
            try:
                for ties in list(self.ties.values()):
                    ties.follow()
            finally:
                self._following = False

    def _forget(self, context: "BrowserContext") -> None:
        if ties := self.ties.pop(context, None):
            ties.relay.close()

    def _discard(self) -> None:
        from hermetic.browser import turns

        for context in list(self.ties):
            self._forget(context)
        self._browser = self._spare = None
        if turns.driver_is_gone(self.playwright):
            self._stop()
            self.playwright = _start(self.sandbox.gate.policy.folder)

    def _launch(self) -> "Browser":
        __tracebackhide__ = True
        from playwright.sync_api import Error

        options: dict[str, Any] = {"timeout": _LAUNCH_MILLISECONDS} | self.launch_options
        if not options.get("channel") and not options.get("executable_path"):
            options["executable_path"] = find(self.playwright, headless=self._headless)
        options.setdefault("env", dict(os.environ))  # The driver's TMPDIR is long for a socket.
        options["args"] = [*_ARGUMENTS, *options.get("args", ())]
        reasons, before = [], _grandchildren()
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                browser = self.playwright.chromium.launch(**options)
            except Error as error:
                reasons.append(f"attempt {attempt}: {_reason(error.message)}")
            else:
                self._launched += _grandchildren() - before
                return browser
        program = options.get("executable_path") or options["channel"]
        fix = f"set CHROME_PATH to a browser that runs here, or: {INSTALL}"
        raise HermeticError(
            "X_CDP_LAUNCH_FAILED", "\n".join([f"{program} did not start", *reasons]), fix
        )


def _grandchildren() -> set[psutil.Process]:
    """Those of Playwright's drivers, which start each browser as the leader of a group."""
    found: set[psutil.Process] = set()
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found.update(child.children() if "run-driver" in child.cmdline() else ())
    return found


def _answers(page: "Page") -> bool:
    with suppress(Exception):  # It may have died since it was opened.
        return bool(page.evaluate("true"))
    return False


def _reason(message: str) -> str:
    """Playwright's first line, and then the browser's stderr and exit code, once each."""
    said = re.findall(r"\[pid=\d+\](?:\[err\] (.*)| <(process did exit.*)>)", message)
    lines = dict.fromkeys("".join(line) for line in said)
    return "\n".join([message.partition("\n")[0], tail("\n".join(lines), 15)]).strip()


def _start(scratch: str | None = None) -> "Playwright":
    """The driver leaves a folder for each trace that is not saved, and more if it is killed."""
    __tracebackhide__ = True
    extras.require("browser", "a browser", "playwright")
    from playwright.sync_api import sync_playwright

    from hermetic.browser import turns

    turns.install()
    with turns.turn(None), ExitStack() as undo:
        if scratch:
            undo.callback(
                os.environ.update, {n: to for n, to in os.environ.items() if n == "TMPDIR"}
            )
            undo.callback(os.environ.pop, "TMPDIR")
            os.environ["TMPDIR"] = scratch
        return sync_playwright().start()


def _stop(playwright: "Playwright") -> None:
    """The driver closes its browsers, and removes their profiles, before it exits."""
    from hermetic.browser import turns

    loop = None if turns.driver_is_gone(playwright) else playwright._loop
    with turns.turn(loop), suppress(Exception):
        playwright.stop()
