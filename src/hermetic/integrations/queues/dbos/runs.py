"""A workflow on a thread of its own, which moves only while a worker waits for it."""

import asyncio
import selectors
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVarTuple

from hermetic.jobs import workers
from hermetic.jobs.adapter import Result, StepRun

PATIENCE = 5.0
"""Seconds that a workflow gets to unwind as its test ends."""

_Args = TypeVarTuple("_Args")
_thread = threading.local()
in_async_step = ContextVar("in_async_step", default=False)


@dataclass(eq=False)
class Wait:
    due: datetime | None
    happened: Callable[[], bool] | None = None
    """None for a sleep."""
    workflows: Sequence[str] = ()
    """Those whose result or event it is for."""

    def is_over(self, now: datetime) -> bool:
        return bool((self.happened and self.happened()) or (self.due and self.due <= now))


def current() -> "Run | None":
    return getattr(_thread, "run", None)


class Run:
    def __init__(self, workflow: str, body: Callable[[], Result]) -> None:
        self.id, self._body = workflow, body
        self.workflows = {workflow}
        """Also the children that it has called in place."""
        self.waits: dict[Wait, asyncio.Future[None] | None] = {}
        self.over: list[Wait] = []
        self.interruption: BaseException | None = None
        """What its waits raise when it next moves."""
        self.steps: list[StepRun] = []
        self.busy_steps = self.stretches = 0
        self.held = True
        self.result: Result | None = None
        self._worker: workers.Worker | None = None
        self._thread: threading.Thread | None = None
        self._go, self._stopped = threading.Semaphore(0), threading.Semaphore(0)

    def resume(self, worker: workers.Worker | None, steps: list[StepRun]) -> Result:
        self._worker, self.steps = worker, steps
        self.stretches += 1
        if self._thread is None:
            self._thread = threading.Thread(
                target=copy_context().run, args=[self._main], name="workflow", daemon=True
            )
            self._thread.start()
        else:
            self._go.release()
        self._stopped.acquire()
        if self.result:
            self._thread.join()
        self.held = False
        return self.result or Result("suspended")

    def abandon(self) -> None:
        self._worker = workers.Worker()
        self._worker.dead = True
        if self._thread:
            self._go.release()
            self._thread.join(PATIENCE)

    def _main(self) -> None:
        _thread.run = self
        try:
            self.result = self._body()
        except BaseException as error:
            self.result = Result("failed", error=error)
        try:
            dead = self.is_dead
            workers.take_up(None)
            for tidy in (*(workers.after_death if dead else ()), *workers.before_exit):
                tidy()
        finally:
            self._stopped.release()

    @property
    def is_dead(self) -> bool:
        return bool(self._worker and self._worker.dead)

    def take_up(self) -> None:
        workers.take_up(self._worker, midway=True)

    def park(self) -> None:
        if not self.is_dead:
            self._stopped.release()
            self._go.acquire()
        self.take_up()

    def _check(self) -> None:
        __tracebackhide__ = True
        if self.is_dead:
            raise workers.Killed
        if self.interruption:
            raise self.interruption

    def wait(self, wait: Wait) -> None:
        """This holds up the run's event loop too, so its other waits are set aside."""
        __tracebackhide__ = True
        self._check()
        others, self.waits = self.waits, {wait: None}
        self.park()
        self.waits = others
        self._check()

    async def wait_async(self, wait: Wait) -> None:
        __tracebackhide__ = True
        self._check()
        in_step = in_async_step.get()
        woken = self.waits[wait] = asyncio.get_running_loop().create_future()
        self.busy_steps -= in_step
        try:
            await woken
        finally:
            self.busy_steps += in_step
            del self.waits[wait]
        self._check()

    def complete(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        __tracebackhide__ = True
        with asyncio.Runner(loop_factory=lambda: _Loop(self)) as runner:
            return runner.run(coroutine)


class _Selector(selectors.DefaultSelector):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run = run

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        """With no task ready and no step under way, only a wait of DBOS's can come next."""
        run = self._run
        if timeout == 0 or not run.waits or (run.busy_steps > 0 and not run.is_dead):
            return super().select(timeout)
        run.park()
        for wait, woken in run.waits.items():
            if woken and not woken.done() and (wait in run.over or run.is_dead or run.interruption):
                woken.set_result(None)
        return []


class _Loop(asyncio.SelectorEventLoop):
    """It starts no thread, so a workflow's tasks take the same turns each time."""

    def __init__(self, run: Run) -> None:
        self._run = run
        super().__init__(_Selector(run))

    def call_soon(
        self, callback: Callable[[*_Args], object], *args: *_Args, context: Any = None
    ) -> asyncio.Handle:
        def call() -> None:
            self._run.take_up()  # Each task has a context of its own.
            callback(*args)

        return super().call_soon(call, context=context)

    def run_in_executor(
        self, executor: Any, func: Callable[[*_Args], Any], *args: *_Args
    ) -> "asyncio.Future[Any]":
        done = self.create_future()
        asyncio._set_running_loop(None)
        try:
            done.set_result(func(*args))
        except BaseException as error:
            done.set_exception(error)
        finally:
            asyncio._set_running_loop(self)
            self._run.take_up()
        return done

    def set_default_executor(self, executor: Any) -> None:
        pass


class InPlace:
    """Stands for DBOS's thread pool."""

    @staticmethod
    def submit(call: Callable[..., Any], *args: Any) -> "Future[Any]":
        __tracebackhide__ = True
        done: Future[Any] = Future()
        done.set_result(copy_context().run(call, *args))
        return done
