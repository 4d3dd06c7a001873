"""The workers' event loops. A sync task runs on the caller's thread, while its loop stands still."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async

_Work = Callable[[], Coroutine[Any, Any, None]]
off_the_loop: ContextVar[Callable[[Callable[[], Any]], Awaitable[Any]] | None] = ContextVar(
    "off_the_loop", default=None
)


class Loops:
    """One serves job after job, as in a worker, so a client that a task keeps goes on working."""

    def __init__(self) -> None:
        self._idle: list[asyncio.Runner] = []

    def run(self, work: _Work) -> None:
        __tracebackhide__ = True
        runner = self._idle.pop() if self._idle else asyncio.Runner(loop_factory=_new_loop)
        try:
            _drive(runner.get_loop(), work)
        finally:
            self._idle.append(runner)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def _new_loop() -> asyncio.AbstractEventLoop:
    """Given a factory, a runner leaves the thread's current loop alone."""
    return asyncio.new_event_loop()


def _drive(loop: asyncio.AbstractEventLoop, work: _Work) -> None:
    __tracebackhide__ = True
    calls: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []
    ended: list[object] = []

    async def hand_over(call: Callable[[], Any]) -> Any:
        calls.append((partial(copy_context().run, call), answer := loop.create_future()))
        loop.stop()
        result, error = await answer
        if error:
            raise error
        return result

    def end(task: object) -> None:
        ended.append(task)
        loop.stop()

    off_the_loop.set(hand_over)
    task = loop.create_task(work())
    task.add_done_callback(end)
    try:
        while not ended:
            loop.run_forever()
            while calls:
                call, answer = calls.pop(0)
                try:
                    outcome: tuple[Any, BaseException | None] = call(), None
                except BaseException as error:
                    outcome = None, error
                if not answer.cancelled():
                    answer.set_result(outcome)
    finally:
        task.remove_done_callback(end)
        task.cancel()  # Only a deadline or an interrupt leaves it unfinished.
    task.result()


def run_for_django(work: _Work) -> None:
    """On a loop of its own, from which the ORM's calls come back to this thread's connection."""
    __tracebackhide__ = True
    off_the_loop.set(lambda call: sync_to_async(call)())
    async_to_sync(work)()
