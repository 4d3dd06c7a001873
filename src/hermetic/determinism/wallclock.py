"""Make this process's calendar time follow a shared dial. All we know of time-machine is here."""

import _thread
import os
import sys
import time
from contextvars import ContextVar

from hermetic.determinism.shared import DIAL, FROZEN, REAL, Shared, reading_ns
from hermetic.patching import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

real_sleep = time.sleep
"""For our own waits, which must not move the clock."""
_real_ns: "Callable[[], int]" = time.time_ns
_travel: "Any" = None
_following: "list[Follower]" = []

before_sleep: "ContextVar[Callable[[float, Callable[[float], None]], None]]" = ContextVar("sleep")
"""It is given a sleep's seconds and a way to let time pass, and may raise in the sleep's place."""


def real_ns() -> int:
    return _real_ns()


def is_real() -> bool:
    return not _following or _following[-1].cells[DIAL] == REAL


def forget_sleeps() -> None:
    """In a child that outlives a test."""
    for follower in _following:
        follower._slept = 0


class Follower:
    """`advance` is told of each sleep on the thread that made this. Without it, as in a child
    process, sleeps move this process's view alone, until the dial next changes."""

    def __init__(self, shared: Shared, advance: "Callable[[int], None] | None" = None) -> None:
        self.cells, self._advance = shared.cells, advance
        self._thread = _thread.get_ident()
        self._slept_at = self._slept = 0
        _following.append(self)
        self.engage()

    def engage(self) -> None:
        """Nothing is patched for as long as the clock has only been real."""
        if _travel is None and self.cells[DIAL] != REAL:
            _start()

    def time_ns(self) -> int:
        dial = self.cells[DIAL]
        if dial & 3 != FROZEN:
            return reading_ns(dial, _real_ns())
        return ((dial >> 2) + (self._slept if dial == self._slept_at else 0)) * 1000

    def slept(self, seconds: float) -> None:
        dial = self.cells[DIAL]
        if dial & 3 != FROZEN or _thread.get_ident() != self._thread or not seconds:
            return
        micros = max(1, round(seconds * 1e6))
        if self._advance:
            self._advance(micros)
        else:
            self._slept = micros + (self._slept if dial == self._slept_at else 0)
            self._slept_at = dial

    def forked(self) -> None:
        self._advance, self._thread = None, _thread.get_ident()

    def close(self) -> None:
        _following.remove(self)
        if _travel and not _following:
            _stop()


class _Sleep:
    """An object, since a function would turn into a method where a class holds `time.sleep`."""

    __module__ = "time"
    __name__ = "sleep"

    def __call__(self, seconds: float, /) -> None:
        __tracebackhide__ = True
        # How often subprocess looks at a child is chance, and it waits by the monotonic clock.
        counts = sys._getframe(1).f_globals.get("__name__") != "subprocess"
        if counts and _following and (tell := before_sleep.get(None)):
            tell(seconds, _following[-1].slept)
        real_sleep(seconds)
        if counts and _following:
            _following[-1].slept(seconds)

    def __reduce__(self) -> str:
        return "sleep"


def _time_ns() -> int:
    return _following[-1].time_ns()


def _start() -> None:
    global _travel, _real_ns
    time_machine = _load()
    _travel = time_machine.travel(0)
    traveller = _travel.start()
    _real_ns = sys.modules["_time_machine"].original_time_ns
    traveller.time_ns = _time_ns
    time.sleep = _Sleep()  # type: ignore[assignment]


def _stop() -> None:
    global _travel, _real_ns
    while travels():
        _travel.stop()
    _travel, _real_ns = None, time.time_ns
    if isinstance(time.sleep, _Sleep):
        time.sleep = real_sleep


def travels() -> "list[Any]":
    """time-machine's stack, where a suite's own travels lie on top of ours."""
    return getattr(sys.modules.get("time_machine"), "traveller_stack", [])


def own_travel(traveller: object) -> bool:
    return getattr(traveller, "time_ns", None) is _time_ns


def end_travel(traveller: object) -> None:
    stack = travels()
    stack.remove(traveller)
    stack.append(traveller)
    sys.modules["time_machine"].travel(0).stop()


def _load() -> "Any":
    """time-machine imports pytest, which would cost every child process a tenth of a second."""
    if "pytest" in sys.modules or "time_machine" in sys.modules:
        return __import__("time_machine")
    sys.modules["pytest"] = None  # type: ignore[assignment]
    try:
        module = __import__("time_machine")
    finally:
        del sys.modules["pytest"]
    when_imported("pytest", lambda _: _add_plugin(module))
    return module


def _add_plugin(module: "Any") -> None:
    from importlib import reload

    state = ("traveller_stack", "original_uuid")
    kept = {name: content for name, content in vars(module).items() if name.startswith(state)}
    vars(reload(module)).update(kept, __doc__="PYTEST_DONT_REWRITE")


def _forked() -> None:
    for follower in _following:
        follower.forked()


os.register_at_fork(after_in_child=_forked)
