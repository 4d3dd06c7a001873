"""Let Playwright's event loop count as running only while a call to Playwright lasts.

Its sync API leaves that loop marked as the thread's. Django would then refuse every query, and
asyncio every other loop. For the same reason it could not be called from an async test.
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from operator import attrgetter
from types import FunctionType
from typing import Any, TypeVar

from playwright._impl._greenlets import EventGreenlet
from playwright._impl._sync_base import EventContextManager, EventInfo, SyncBase

T = TypeVar("T")
_PATIENCE = 5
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


def meanwhile(api: SyncBase, work: Callable[[], T]) -> Callable[[], T | None]:
    """Do `work` during other calls to Playwright. What it returns waits for the result.

    That is None if the work failed or hangs, as a call does whose page dies while it opens.
    """
    done: asyncio.Future[T | None] = api._loop.create_future()

    def run() -> None:
        result = None
        with suppress(Exception):
            result = work()
        done.set_result(result)

    def wait() -> T | None:
        with turn(api._loop), suppress(Exception):
            api._sync(asyncio.wait([done], timeout=_PATIENCE))
        return done.result() if done.done() else None

    api._loop.call_soon(lambda: EventGreenlet(run).switch())
    return wait


def from_a_thread(api: SyncBase, method: str) -> None:
    """Make that call while the main thread is inside another, and wait for its end."""
    done = threading.Event()

    def run() -> None:
        with suppress(Exception):
            getattr(api, method)()
        done.set()

    with suppress(RuntimeError):  # The loop is closed.
        api._loop.call_soon_threadsafe(lambda: EventGreenlet(run).switch())
        done.wait(_PATIENCE)


def after(api: SyncBase, seconds: float, work: Callable[[], object]) -> asyncio.TimerHandle:
    """Do `work` during whichever call to Playwright is waiting by then."""
    timer: asyncio.TimerHandle = api._loop.call_later(seconds, lambda: EventGreenlet(work).switch())
    return timer


def driver_is_gone(api: SyncBase) -> bool:
    return bool(api._dispatcher_fiber.dead)


@cache
def install() -> None:
    kinds: list[type] = [SyncBase]
    for kind in kinds:
        kinds += kind.__subclasses__()
        for name, member in list(vars(kind).items()):
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(kind, name, _in_turn(member, "_loop"))
    enter, wait = EventContextManager.__enter__, vars(EventInfo)["value"].fget
    setattr(EventContextManager, "__enter__", _in_turn(enter, "_event._sync_base._loop"))  # noqa: B010
    setattr(EventInfo, "value", property(_in_turn(wait, "_sync_base._loop")))  # noqa: B010


def _in_turn(method: Callable[..., Any], loop_at: str) -> Callable[..., Any]:
    loop_of = attrgetter(loop_at)

    @wraps(method)
    def call(self: object, /, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if (loop := loop_of(self)) is not asyncio._get_running_loop():
            for listener in before_a_call:
                listener()
        with turn(loop):
            return method(self, *args, **keywords)

    return call
