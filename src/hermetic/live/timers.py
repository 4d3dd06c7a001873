"""Let the app's waiting time pass at once: its loop's timers, and `time.sleep` in its threads."""

import asyncio
import sys
import threading
import time
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakSet

from hermetic import callsite
from hermetic.hooks import around

_skipped = 0.0
_dismissed: WeakSet[threading.Thread] = WeakSet()
_naps: dict[threading.Thread, tuple[float, threading.Event]] = {}


class Timer(NamedTuple):
    due: float
    is_sleep: bool
    """Not a timeout, which is mostly meant never to come."""


def now() -> float:
    return time.monotonic() + _skipped


def pending(loop: Any) -> list[Timer]:
    """While the loop waits."""
    timers = [Timer(due, True) for due, _ in list(_naps.values())]
    for handle in list(loop._scheduled) if loop else ():
        if not handle.cancelled():
            name = getattr(handle._callback, "__name__", "")
            timers.append(Timer(handle.when(), name == "_set_result_unless_cancelled"))
    return timers


def skip_to(due: float, loop: asyncio.AbstractEventLoop | None) -> None:
    global _skipped
    _skipped += max(0.0, due - now())
    if loop:
        loop.call_soon_threadsafe(int)
    for end, alarm in list(_naps.values()):
        if end <= due:
            alarm.set()


def dismiss(thread: threading.Thread) -> None:
    """Its sleep, or its next one, raises as a closed generator does."""
    _dismissed.add(thread)
    if nap := _naps.get(thread):
        nap[1].set()


def lead(loop: Any) -> bool:
    """Whether this is the first time."""
    is_new, loop.time = loop.time is not now, now
    return is_new


@cache
def install() -> None:
    """Only the project's own sleeps end early, and never those of the test's thread."""
    original = time.sleep

    @around(time, "sleep")
    def _(sleep: Any, seconds: float) -> None:
        is_main = (thread := threading.current_thread()) is threading.main_thread()
        if is_main or not seconds > 0 or _is_library(sys._getframe(2).f_globals):
            sleep(seconds)
            return
        try:
            _naps[thread] = now() + seconds, (alarm := threading.Event())
            alarm.wait(0 if thread in _dismissed else seconds)
        finally:
            _naps.pop(thread, None)
        if thread in _dismissed:
            _dismissed.remove(thread)
            raise GeneratorExit

    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is type(sys) else {}
        if names.get("sleep") is original and not _is_library(names):
            names["sleep"] = time.sleep


def _is_library(names: dict[str, Any]) -> bool:
    return callsite.is_library(names.get("__file__") or "<")
