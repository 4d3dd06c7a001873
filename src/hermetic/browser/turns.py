"""Let Playwright's event loop count as running only while a call to Playwright lasts.

Its sync API leaves that loop marked as the thread's. Django would then refuse every query, and
asyncio every other loop. For the same reason it could not be called from an async test.
"""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from playwright._impl._sync_base import EventContextManager, EventInfo, SyncBase

from hermetic.hooks import around

before_a_call: list[Callable[[], None]] = []


@contextmanager
def turn(loop: asyncio.AbstractEventLoop | None) -> Iterator[None]:
    """Put the thread's own loop and task aside, and `loop` in their place."""
    own, hooks = asyncio._get_running_loop(), sys.get_asyncgen_hooks()
    if own and own is loop:  # One of Playwright's callbacks is calling it.
        yield
        return
    task = own and asyncio.current_task(own)
    if own and task:
        asyncio._leave_task(own, task)
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(own)
        sys.set_asyncgen_hooks(*hooks)
        if own and task:
            asyncio._enter_task(own, task)


def driver_is_gone(api: SyncBase) -> bool:
    return bool(api._dispatcher_fiber.dead)


@cache
def install() -> None:
    @around(SyncBase, "_sync")
    def _(call: Any, self: Any, *args: Any) -> Any:
        __tracebackhide__ = True
        for listener in before_a_call:
            listener()
        with turn(self._loop):
            return call(self, *args)

    @around(EventContextManager, "__enter__")
    def _(enter: Any, self: Any) -> Any:
        with turn(self._event._sync_base._loop):
            return enter(self)

    wait = vars(EventInfo)["value"].fget

    def value(self: Any) -> Any:
        __tracebackhide__ = True
        with turn(self._sync_base._loop):
            return wait(self)

    setattr(EventInfo, "value", property(value))  # noqa: B010
