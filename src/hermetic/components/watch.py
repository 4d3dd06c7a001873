"""A page whose timers are in our hands, and what goes wrong in it."""

import json
from contextlib import suppress
from importlib import resources
from typing import TYPE_CHECKING

from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from playwright.sync_api import ConsoleMessage, Error, Page, Request

_MOST_TURNS, _LAST_TURNS, _MOST_FAULTS = 2500, 100, 20
_DATA = ("fetch", "xhr")
_SETTLE = """async (given) =>
    await __hermeticStill.settle(given) && !__hermeticStill.loading()
    || await __hermeticStill.pause()"""


def asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


class Watch:
    def __init__(self, page: "Page") -> None:
        self.page = page
        self.begin("the page")
        page.add_init_script(asset("still.js"))
        page.on("pageerror", self._threw)
        page.on("console", self._logged)
        page.on("request", self._began)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)

    def begin(self, subject: str, expected: tuple[str, ...] = ()) -> None:
        self.subject, self._expected = subject, expected
        self.faults: dict[str, HermeticError] = {}
        self.notes: dict[str, None] = {}
        self.held: set[Request] = set()
        """Never to be answered."""
        self.excused: set[str] = set()
        """Addresses whose failure to load is meant."""
        self._open: set[Request] = set()
        self._requests = 0

    def fault(self, code: str, problem: str, fix: str) -> None:
        if len(self.faults) < _MOST_FAULTS:
            error = HermeticError(code, f"{self.subject} {problem[:2000]}", fix)
            self.faults.setdefault(problem, error)

    def take(self) -> list[HermeticError]:
        faults, self.faults = self.faults, {}
        return list(faults.values())

    def settle(self, timers: int) -> None:
        """Until its requests are answered, its fonts and images are in, and its timers have run."""
        for _ in range(_MOST_TURNS):
            before = self._requests
            still = self.page.evaluate(_SETTLE, [timers, self._held()])
            if still and before == self._requests and self._open <= self.held:
                return
        waiting = ", ".join(sorted(request.url for request in self._open - self.held))
        problem = f"never came to rest: it waits for {waiting or 'one request after another'}"
        fix = "end that request; a component's state can stub it with pending = true"
        raise HermeticError("X_TEST_ISLAND_NO_MOUNT", f"{self.subject} {problem}", fix)

    def catch_up(self) -> None:
        """Hear of the requests that the page has begun. Its timers are not waited for."""
        from playwright.sync_api import Error

        with suppress(Error):  # The test has closed or left it.
            for _ in range(_LAST_TURNS):
                if self.page.evaluate("__hermeticStill.requests()") <= self._held():
                    return

    def _held(self) -> int:
        return sum(request.resource_type in _DATA for request in self.held)

    def _began(self, request: "Request") -> None:
        self._requests += 1
        if request.resource_type not in ("eventsource", "media"):  # These may stay open.
            self._open.add(request)

    def _ended(self, request: "Request") -> None:
        self._open.discard(request)
        self.held.discard(request)

    def _threw(self, error: "Error") -> None:
        self._erred("threw", error.stack or error.message)

    def _logged(self, message: "ConsoleMessage") -> None:
        text, url = message.text, message.location["url"]
        if message.type == "warning" and len(self.notes) < _MOST_FAULTS:
            self.notes[f"warning: {text[:500]}"] = None
        elif message.type in ("error", "assert"):
            if not text.startswith("Failed to load resource"):
                self._erred("logged the error", text)
            elif url not in self.excused and not url.endswith("/favicon.ico"):
                self._erred(f"could not load {url}:", text.partition(": ")[2])

    def _erred(self, verb: str, text: str) -> None:
        if not any(expected in f"{verb} {text}" for expected in self._expected):
            lines = [line for line in text.splitlines() if "(<anonymous>:" not in line] or [""]
            fix = "mend it"
            if not self.subject.startswith("/"):
                meant = json.dumps([lines[0][:60]], ensure_ascii=False)
                fix += f", or if it is meant, give that state expected_errors = {meant}"
            self.fault("X_TEST_ISLAND_ERROR", "\n".join([f"{verb} {lines[0]}", *lines[1:4]]), fix)
