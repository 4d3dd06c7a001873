"""What ties one browser context to the sandbox: its clock, its seed and its way out."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from urllib.parse import urlsplit

from playwright.sync_api import BrowserContext, Error, Frame, Worker

from hermetic.api import jar, wire
from hermetic.browser import turns
from hermetic.browser.relay import Relay
from hermetic.browser.tunnel import Additions
from hermetic.determinism.shared import DIAL, FROZEN, reading_ns
from hermetic.determinism.wallclock import real_ns
from hermetic.sandbox import Sandbox


class Ties:
    context: BrowserContext
    posed = False

    def __init__(self, sandbox: Sandbox, base_url: str) -> None:
        self.base_url = base_url
        self._sandbox, self._cells = sandbox, sandbox.controls.shared.cells
        self._dial, self._seed = self._cells[DIAL], 0
        self._offline = self._unplugged = False
        self.additions = Additions(lambda: _seconds(self._cells[DIAL]), self._script)
        self.relay = Relay(
            sandbox.gate, self.additions, lambda: turns.from_a_thread(self.context, "cookies")
        )

    def tie(self, seed: int, *, offline: bool) -> None:
        self._seed, self._dial = seed % (1 << 31), self._cells[DIAL]
        self._offline = self._unplugged = offline
        vars(self.context)["set_offline"] = self._unplug
        self._tell_everyone()

    def sign_in(self, url: str, given: Mapping[str, str]) -> None:
        """In place of any earlier ones. They go to that host and port alone."""
        headers = {wire.header(name).lower(): wire.header(to) for name, to in given.items()}
        cookies, place = jar.parse(headers.pop("cookie", "")), urlsplit(url)
        self.additions.headers[place.netloc] = headers
        self.context.clear_cookies(domain=place.hostname)
        self.context.add_cookies(
            [{"name": n, "value": to, "url": f"http://{place.netloc}"} for n, to in cookies.items()]
        )

    def follow(self) -> None:
        """Catch up with the clock and the network."""
        with suppress(Error):  # It is closed, or the browser is gone. The test's next call says so.
            if self._offline != (self._unplugged or self._sandbox.gate.policy.offline):
                self._offline = not self._offline
                BrowserContext.set_offline(self.context, self._offline)
                self._tell_everyone()
            if self._dial != self._cells[DIAL]:
                before, self._dial = self._dial, self._cells[DIAL]
                self._age_cookies(_seconds(self._dial) - _seconds(before))
                self._tell_everyone()

    def _unplug(self, offline: bool) -> None:
        """The context's own `set_offline`."""
        self._unplugged = offline
        self.follow()

    def _tell_everyone(self) -> None:
        self.context.add_init_script(script := self._script())
        running: list[Frame | Worker] = [*self.context.service_workers]
        for page in self.context.pages:
            running += [*(frame for frame in page.frames if frame.url), *page.workers]
        for each in running:
            with suppress(Error):  # It has just ended.
                each.evaluate(script)

    def _age_cookies(self, seconds: float) -> None:
        """The store goes by the real clock, and drops a cookie that is set with a past date."""
        aged = [
            {**cookie, "expires": max(1, cookie["expires"] - seconds)}
            for cookie in self.context.cookies()
            if cookie["expires"] > 0
        ]
        if aged:
            self.context.add_cookies(aged)  # type: ignore[arg-type]

    def _script(self) -> str:
        dial = self._cells[DIAL]
        told = {"at" if dial & 3 == FROZEN else "ahead": (dial >> 2) // 1000}
        told |= {"online": not self._offline, "posed": self.posed}
        return f"{_source()}({json.dumps(told)}, {self._seed})"


def _seconds(dial: int) -> float:
    return reading_ns(dial, real_ns()) / 1e9


@cache
def _source() -> str:
    """On one line, so that a worker's errors keep their line numbers."""
    clock, timers = (files(__package__).joinpath(n).read_text() for n in ("clock.js", "timers.js"))
    lines = map(str.strip, clock.replace("TIMERS", f"\n{timers}").splitlines())
    return " ".join(line for line in lines if not line.startswith("//"))
