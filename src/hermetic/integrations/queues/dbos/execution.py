"""Run one workflow through DBOS's own code for a dequeued one, and note its steps."""

import asyncio
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dbos import _core, _dbos, _error, _event_loop

from hermetic.hooks import around
from hermetic.integrations.queues.dbos import dequeuing, runs
from hermetic.integrations.queues.dbos.background import launched
from hermetic.jobs import workers
from hermetic.jobs.adapter import Delivery, Job, Loss, Result, StepRun

if TYPE_CHECKING:
    from hermetic.integrations.queues.dbos import Adapter
    from hermetic.jobs.queues import Queues

_execute = _core.execute_dequeued_workflow


def execute(adapter: "Adapter", status: Any, owner: str) -> Result:
    __tracebackhide__ = True
    dbos, workflow = launched(), status["workflow_uuid"]
    try:
        handle = _execute(dbos, status, owner)
        future = getattr(handle, "future", None)
        return Result("completed", future.result() if future else handle.get_result())
    except _error.DBOSAwaitedWorkflowCancelledError as error:
        if dbos._sys_db.get_workflow_status_values([workflow]).get(workflow) != "CANCELLED":
            raise  # It was a child that was cancelled.
        deadline = status["workflow_deadline_epoch_ms"]
        late = deadline and deadline <= adapter.queues.clock.now().timestamp() * 1000
        return Result("expired" if late else "cancelled", error=error)


class Stretch(Delivery):
    """A workflow from where it stands to its next wait, or its end."""

    def __init__(self, adapter: "Adapter", job: Job, run: runs.Run) -> None:
        super().__init__(adapter, job)
        self._adapter, self._run = adapter, run
        self._is_overtaken, run.held = False, True

    def run(self) -> Result:
        result = self._run.resume(workers.current(), self.steps)
        if self._is_overtaken:
            if not self._run.result:  # It can only wait for the other execution's outcome.
                self._run.abandon()
            self._adapter.overtaken.remove(self._run)
            return Result("cancelled")
        if self._run.result:
            self._adapter.ended(self._run)
        return result

    def lapse(self) -> bool:
        """Its executor is taken for dead. DBOS stops this execution at its next write."""
        rows = dequeuing.open_rows(launched()._sys_db)
        row = next((r for r in rows if r.workflow_uuid == self._run.id), None)
        # A child that it has called in place would be recovered too, and is left out.
        if self._is_overtaken or len(self._run.workflows) > 1 or not row or _spent(row) is not None:
            return False
        if _enqueue_again(row):
            self._is_overtaken = True
            self._adapter.overtake(self._run)
        return self._is_overtaken

    def recover(self, death: str) -> Loss | None:
        """As `DBOS.launch()` does when the process is back."""
        dbos = launched()
        for row in () if self._is_overtaken else dequeuing.open_rows(dbos._sys_db):
            workflow, status = row.workflow_uuid, row._mapping
            if workflow not in self._run.workflows or row.status != "PENDING":
                continue
            if (most := _spent(row)) is not None:
                attempts = status["recovery_attempts"]
                dbos._sys_db.dead_letter_workflows([workflow], min_recovery_attempts=attempts)
                return Loss(
                    "lost",
                    f"DBOS gave {status['name']} up, since max_recovery_attempts is {most}",
                    f"on {status['name']}, set @DBOS.workflow(max_recovery_attempts={most + 1}) or more",
                )
            _enqueue_again(row)
        return None


def _spent(row: Any) -> int | None:
    """The workflow's limit of recoveries, if one more would pass it."""
    function = launched()._registry.workflow_info_map[row._mapping["name"]]
    most: int | None = _core.get_func_info(function).max_recovery_attempts
    return most if most is not None and row.recovery_attempts > most else None


def _enqueue_again(row: Any) -> bool:
    again = launched()._sys_db.reenqueue_for_recovery
    return bool(again(row.workflow_uuid, [row.executor_id], _dbos.INTERNAL_QUEUE_NAME))


def leave_pending(queues: "Queues") -> None:
    """A started workflow is left as a pending row, which a checkpoint can put back."""

    @around(_dbos, "start_workflow")
    def _(start: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        return start(*args, **keywords | ({"execute_workflow": False} if queues.driven else {}))

    @around(_dbos, "start_workflow_async")
    async def _(start: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        later = {"execute_workflow": False} if queues.driven else {}
        return await start(*args, **keywords | later)


def install(adapter: "Adapter") -> None:
    queues, kind = adapter.queues, _dbos.DBOS
    pool = kind._executor.fget
    kind._executor = property(lambda dbos: runs.InPlace if runs.current() else pool(dbos))
    leave_pending(queues)

    @around(_event_loop.BackgroundEventLoop, "submit_coroutine")
    def _(submit: Any, loop: Any, coroutine: Any) -> Any:
        __tracebackhide__ = True

        async def with_its_workflow() -> Any:
            __tracebackhide__ = True
            answer = await coroutine
            for task in asyncio.all_tasks() & launched()._workflow_tasks:
                await task
            return answer

        run = runs.current()
        return run.complete(with_its_workflow()) if run else submit(loop, coroutine)

    @around(_core.ActiveWorkflowById, "add")
    def _(add: Any, active: Any, workflow: str, *args: Any) -> Any:
        if run := runs.current():
            run.workflows.add(workflow)
        return add(active, workflow, *args)

    @contextmanager
    def noted(run: runs.Run, name: str, *, awaited: bool) -> Iterator[None]:
        __tracebackhide__ = True
        completed = False
        run.busy_steps += awaited
        token = runs.in_async_step.set(awaited)
        try:
            if name == adapter.failing:
                raise workers.Forced(f"the test made the step {name} fail")
            yield
            completed = True
        finally:
            runs.in_async_step.reset(token)
            run.busy_steps -= awaited
            run.steps.append(StepRun(name, completed))

    @around(_core, "invoke_step")
    def _(invoke: Any, dbos: Any, context: Any, body: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        if not (run := runs.current()):
            return invoke(dbos, context, body, *args, **keywords)

        def step(*given: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            with noted(run, keywords["step_name"], awaited=False):
                return body(*given, **named)

        async def step_async(*given: Any, **named: Any) -> Any:
            __tracebackhide__ = True
            with noted(run, keywords["step_name"], awaited=True):
                return await body(*given, **named)

        counted = step_async if inspect.iscoroutinefunction(body) else step
        return invoke(dbos, context, counted, *args, **keywords)
