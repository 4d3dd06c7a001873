"""One test's subscriptions: when they have settled, and when they are cut and come back."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from hermetic.determinism.wallclock import real_sleep
from hermetic.errors import HermeticError
from hermetic.live import rest, timers
from hermetic.sandbox import Sandbox
from hermetic.scope import Scope

if TYPE_CHECKING:
    from hermetic.api.app import App
    from hermetic.live.subscription import Subscription

_LONGEST_SLEEP = 10.0


class Hub:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.timeout, self.ahead = 10.0, 2.0
        self.loop: asyncio.AbstractEventLoop | None = None
        self.subscriptions: list[Subscription] = []
        self._state = sandbox.gate.state
        self._watch = rest.Watch(sandbox, self._note_timers)
        self._pending: list[timers.Timer] = []
        self._undoing = False
        timers.install()
        sandbox.gate.on_update.append(self._follow_network)
        sandbox.on_leave.insert(0, self._before_undoing)
        sandbox.after_leave.append(self._after_undoing)

    def app(self) -> "App":
        __tracebackhide__ = True
        from hermetic.api import app

        return app.of(self.sandbox)

    def settle(self, until: Callable[[], bool] = bool) -> None:
        """Return once the app has had `ahead` seconds of its own time with nothing new to send."""
        __tracebackhide__ = True
        deadline = time.monotonic() + self.timeout
        heard, horizon = -1, 0.0
        if not self._watch.sees_all:
            real_sleep(rest.GRACE)
        while True:
            self.rest(deadline)
            if (news := self._news()) != heard:
                heard, horizon = news, self._horizon()
            due = [timer.due for timer in self._pending if timer.due <= horizon]
            if until() or (not due and self._stays_quiet()):
                return
            if time.monotonic() > deadline:
                raise self.unsettled("the app is still sending rows, or polling without a rest")
            timers.skip_to(min(due, default=0.0), self.loop)

    def _news(self) -> int:
        return sum(each._digest() for each in self.subscriptions if each._state == "open")

    def _note_timers(self) -> None:
        self._pending = timers.pending(self.loop)

    def _horizon(self) -> float:
        """A slow poll gets its turn too."""
        now = timers.now()
        sleeps = [t.due for t in self._pending if t.is_sleep and t.due <= now + _LONGEST_SLEEP]
        return max([now, *sleeps]) + self.ahead if self.ahead else 0.0

    def _stays_quiet(self) -> bool:
        if self._watch.sees_all:
            return True
        before = self._news()
        real_sleep(rest.GRACE)
        self.rest(time.monotonic() + self.timeout)
        return before == self._news()

    def rest(self, deadline: float) -> None:
        __tracebackhide__ = True
        pause = 0.00005
        while who := self._watch.busy():
            if time.monotonic() > deadline:
                raise self.unsettled(who)
            real_sleep(pause := min(pause * 1.3, 0.005))

    def unsettled(self, who: str) -> HermeticError:
        fix = f"end what the app is waiting for, or set subscribe.timeout = {self.timeout * 3:g}"
        return HermeticError("X_LIVE_NOT_SETTLED", f"after {self.timeout:g} s, {who}", fix)

    def _follow_network(self) -> None:
        state = self.sandbox.gate.state
        if not self._undoing and state != self._state:
            self._state = state
            for each in self.subscriptions:
                each._turn(state)

    def _before_undoing(self, scope: Scope) -> None:
        """No client would ever see rows being undone, so each starts anew afterwards."""
        if scope.width == "block":
            self._undoing = True
            for each in self.subscriptions:
                each._turn("offline", ending=each._scope is scope)
            self._watch.close()

    def _after_undoing(self, scope: Scope) -> None:
        if scope.width == "block":
            self._undoing, self._state = False, "undone"
            self._follow_network()

    def close(self) -> None:
        __tracebackhide__ = True
        self.sandbox.gate.on_update.remove(self._follow_network)
        self.sandbox.on_leave.remove(self._before_undoing)
        self.sandbox.after_leave.remove(self._after_undoing)
        with ExitStack() as stack:
            stack.callback(self._watch.close)
            for each in self.subscriptions:
                stack.callback(each._end)
