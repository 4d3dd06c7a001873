"""Make each of DBOS's waits follow the clock in a test that names `jobs`."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from dbos import _context, _core, _dbos, _outcome, _sys_db, _utils

from hermetic import callsite
from hermetic.database import observer
from hermetic.errors import HermeticError
from hermetic.hooks import around
from hermetic.integrations.queues.dbos import runs
from hermetic.integrations.queues.dbos.runs import Wait
from hermetic.jobs.runner import MOST_EXECUTIONS

if TYPE_CHECKING:
    from hermetic.integrations.queues.dbos import Adapter

_ENDED = {"SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"}
_FOR_EVER = timedelta(days=36_500).total_seconds()
_LOOK_AFTER = 0.01

ahead = ContextVar("ahead", default=0.0)
"""Seconds that the system database's clock is put forward."""


class _Module:
    """A module as one of DBOS's sees it, with some names replaced."""

    def __init__(self, real: Any, **replaced: Any) -> None:
        self._real = real
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class Waits:
    def __init__(self, adapter: "Adapter") -> None:
        self._adapter, self._queues, self._clock = adapter, adapter.queues, adapter.queues.clock
        for module in (_dbos, _core, _outcome):
            _replace(module, "time", sleep=self._sleep)
            _replace(module, "asyncio", sleep=self._sleep_async)
        _replace(
            _sys_db, "time", time=lambda: time.time() + ahead.get(), sleep=adapter.background.sleep
        )
        self._hook_events()
        self._hook_results("await_workflow_result", lambda workflow: [workflow])
        self._hook_results("await_first_workflow_id", list)

    @property
    def _ours(self) -> bool:
        return bool(runs.current()) or (self._queues.driven and self._clock.mode != "real")

    def _for(self, seconds: float, *more: Any) -> Wait:
        due = self._clock.now() + timedelta(seconds=seconds) if seconds < _FOR_EVER else None
        return Wait(due, *more)

    def _is_over(self, wait: Wait) -> bool:
        return wait.is_over(self._clock.now())

    def _wait(self, wait: Wait) -> None:
        __tracebackhide__ = True
        if self._is_over(wait):
            return
        if run := runs.current():
            run.wait(wait)
        else:
            self._let_time_pass(wait)

    async def _wait_async(self, wait: Wait) -> None:
        __tracebackhide__ = True
        if (run := runs.current()) and not self._is_over(wait):
            await run.wait_async(wait)
        else:
            self._wait(wait)

    def _let_time_pass(self, wait: Wait) -> None:
        """The test's own thread cannot park, so the workers run and the clock moves for it."""
        __tracebackhide__ = True
        for _ in range(MOST_EXECUTIONS):
            assert self._queues.drain
            self._queues.drain()
            if self._is_over(wait):
                return
            with observer.own():
                timer = self._adapter.next_timer(self._clock.now())
            if not (due := min(filter(None, (timer, wait.due)), default=None)):
                break
            self._clock.set(due)
        raise HermeticError(
            "X_JOB_INCOMPLETE",
            f"this would wait for ever on the workflow {', '.join(wait.workflows)}",
            "look at jobs.queued(), and first register its queue or send what it waits for",
            at=callsite.calling_line(),
        )

    def _sleep(self, seconds: float) -> None:
        __tracebackhide__ = True
        if self._ours and _context.get_local_dbos_context():
            self._wait(self._for(seconds))
        else:
            self._adapter.background.sleep(seconds)

    async def _sleep_async(self, seconds: float) -> None:
        __tracebackhide__ = True
        if self._ours and _context.get_local_dbos_context():
            await self._wait_async(self._for(seconds))
        else:
            await asyncio.sleep(seconds)

    def _hook_events(self) -> None:
        database, event_kind = _sys_db.SystemDatabase, _utils.LoopAwareEvent
        recv_check, get_event_check = database.recv_check, database.get_event_check

        def watch(setup: Any, check: Callable[[Any], object], workflow: str) -> Any:
            if not setup[0]:
                event = setup[1]
                event.hermetic_look = lambda: check(event) or event.is_set(), [workflow]
            return setup

        @around(database, "recv_setup")
        def _(set_up: Any, db: Any, workflow: str, *args: Any) -> Any:
            found = set_up(db, workflow, *args)
            return watch(found, partial(recv_check, db, workflow, args[2]), workflow)

        @around(database, "get_event_setup")
        def _(set_up: Any, db: Any, workflow: str, key: str, *args: Any) -> Any:
            found = set_up(db, workflow, key, *args)
            return watch(found, partial(get_event_check, db, workflow, key), workflow)

        @around(database, "_event_recheck_interval")
        def _(interval: Any, db: Any) -> float:
            return _FOR_EVER if self._ours else _LOOK_AFTER

        def of(event: Any, timeout: float) -> Wait:
            """A stream's reader has no check of its own, and looks again each second."""
            look = getattr(event, "hermetic_look", None)
            return self._for(timeout, *look) if look else self._for(min(timeout, 1), lambda: False)

        # A timeout sets the event too: DBOS then finds nothing, however its deadline was rounded.
        @around(event_kind, "wait")
        def _(wait: Any, event: Any, timeout: float) -> Any:
            __tracebackhide__ = True
            if not self._ours:
                self._adapter.background.sleep(0)
                return wait(event, min(timeout, _LOOK_AFTER))
            self._wait(of(event, timeout))
            event.set()
            return True

        @around(event_kind, "wait_async")
        async def _(wait: Any, event: Any, timeout: float) -> Any:
            __tracebackhide__ = True
            if not self._ours:
                return await wait(event, min(timeout, _LOOK_AFTER))
            await self._wait_async(of(event, timeout))
            event.set()
            return True

    def _hook_results(self, name: str, listed: Callable[[Any], Sequence[str]]) -> None:
        def of(db: Any, workflows: Sequence[str], keywords: dict[str, Any]) -> Wait:
            def ended() -> bool:
                found = db.get_workflow_status_values(workflows).values()
                return bool(_ENDED & {*found} or (not found and keywords.get("fail_if_missing")))

            return Wait(None, ended, workflows)

        @around(_sys_db.SystemDatabase, name)
        def _(result: Any, db: Any, which: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if runs.current() or self._queues.driven:
                self._wait(of(db, listed(which), keywords))
            self._adapter.background.start()
            return result(db, which, *args, **keywords)

        @around(_sys_db.SystemDatabase, f"{name}_async")
        async def _(result: Any, db: Any, which: Any, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if runs.current() or self._queues.driven:
                await self._wait_async(of(db, listed(which), keywords))
            self._adapter.background.start()
            return await result(db, which, *args, **keywords)


def _replace(module: Any, name: str, **replaced: Any) -> None:
    setattr(module, name, _Module(getattr(module, name), **replaced))
