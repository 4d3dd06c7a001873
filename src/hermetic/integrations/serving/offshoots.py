"""The threads, tasks and pooled calls that the project's code starts during a request."""

import asyncio
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any

from hermetic import callsite
from hermetic.api import frameworks
from hermetic.hooks import around

_PLUMBING = ("asyncio", "concurrent", "threading", "hermetic")


class Offshoots:
    """What a library starts, such as a pool's workers, is meant to last, as is the lifespan's."""

    def __init__(self) -> None:
        self._begun: dict[object, tuple[str, Callable[[], bool]]] = {}

        @around(threading.Thread, "start")
        def _(start: Any, thread: threading.Thread) -> None:
            start(thread)
            # A pool's worker outlives the call that it was started for.
            if sys._getframe(2).f_globals["__name__"] != ThreadPoolExecutor.__module__:
                self._note(thread, lambda: not thread.is_alive())

        def noting(begin: Any, /, *args: Any, **keywords: Any) -> Any:
            future = begin(*args, **keywords)
            self._note(future, future.done)
            return future

        around(ThreadPoolExecutor, "submit")(noting)
        around(asyncio.BaseEventLoop, "create_task")(noting)

    def _note(self, work: object, has_ended: Callable[[], bool]) -> None:
        if frameworks.caught.get() is None and threading.current_thread() not in self._begun:
            return
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PLUMBING:
            frame = frame.f_back
        if frame and not callsite.is_library(file := frame.f_code.co_filename):
            self._begun[work] = f"{file}:{frame.f_lineno}", has_ended

    def running(self) -> list[str]:
        """Where each was started."""
        for work, (_, has_ended) in list(self._begun.items()):
            if has_ended():
                del self._begun[work]
        return [at for at, _ in list(self._begun.values())]
