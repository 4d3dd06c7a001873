"""One job, run by Procrastinate's own worker."""

import asyncio
import inspect
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from procrastinate import JobContext, exceptions
from procrastinate.job_context import AbortReason

from hermetic.integrations.queues.procrastinate import loops, recovery
from hermetic.integrations.queues.procrastinate.line import running
from hermetic.jobs import workers
from hermetic.jobs.adapter import Delivery, Loss, Result

if TYPE_CHECKING:
    from hermetic.integrations.queues.procrastinate import Adapter
    from hermetic.integrations.queues.procrastinate.table import Table

_OUTCOMES = {"succeeded": "completed", "failed": "failed", "aborted": "cancelled"}
_DJANGOS_CLEANUP = "procrastinate.contrib.django.db_cleanup"


class Claim(Delivery):
    def __init__(self, adapter: "Adapter", table: "Table", row: Any) -> None:
        super().__init__(adapter, table.shown(row))
        self.owner, self.table, self.row = adapter, table, row
        self.in_transaction = table.line.in_transaction()
        """That of the test itself, as under Django's TestCase."""
        self.queue_only = False
        """Its statements to the queue are no boundaries."""
        self._app = table.app_of(row.task_name)
        task = self._app.tasks.get(row.task_name)
        self._is_async = bool(task and inspect.iscoroutinefunction(task.func))
        self._task: asyncio.Task[Any] | None = None
        self._result, self._settled = Result("failed"), False

    def run(self) -> Result:
        __tracebackhide__ = True
        token = running.set(self)
        self.owner.claims.append(self)
        try:
            if self.in_transaction or (self._is_async and "django.db" in sys.modules):
                loops.run_for_django(self._process)
            else:
                self.owner.loops.run(self._process)
        finally:
            self.owner.claims.remove(self)
            running.reset(token)
        self.table.release(self.row.worker_id)
        # The worker takes anything for the job's failure, even an interrupt or pytest.fail().
        error = self._result.error
        if error and not isinstance(error, Exception | asyncio.CancelledError | SystemExit):
            raise error
        return self._result

    async def _process(self) -> None:
        __tracebackhide__ = True
        worker = self._app._worker()
        log, persist = worker._log_job_outcome, worker._persist_job_status
        if self.in_transaction:  # These would close the connection that holds it.
            kept = (m for m in worker.task_middleware if m.__module__ != _DJANGOS_CLEANUP)
            worker.task_middleware = list(kept)

        def ended(**said: Any) -> None:
            self._task = None
            outcome = "retried" if said["job_retry"] else _OUTCOMES[said["status"].value]
            self._result = Result(outcome, said["job_result"].result, said["exc_info"] or None)
            if not workers.is_dead():
                log(**said)

        async def acknowledge(**said: Any) -> None:
            with workers.aside() if self.queue_only else workers.boundary("acknowledgement"):
                # A worker outlives this error: another has settled the job, or a twin is queued.
                try:
                    await persist(**said)
                    self._settled = True
                except exceptions.ConnectorException as error:
                    self._result = Result("failed", error=error)

        worker._log_job_outcome, worker._persist_job_status = ended, acknowledge
        worker.worker_id, self._task = self.row.worker_id, asyncio.current_task()
        context = JobContext(
            app=self._app,
            worker_name=worker.worker_name,
            worker_queues=worker.queues,
            additional_context=dict(worker.additional_context or {}),
            job=self.row,
            abort_reason=self._abort_reason,
            start_timestamp=time.time(),
        )
        await worker._process_job(context)

    def _abort_reason(self) -> AbortReason | None:
        if self.in_transaction and asyncio._get_running_loop():
            return None  # Django's connection cannot be asked from here.
        with workers.aside():
            row = self.table.find(self.row.id)
        return AbortReason.USER_REQUEST if row and row.abort_requested else None

    def abort(self) -> None:
        """An async task is cancelled at its next wait. A sync one has to ask."""
        if self._is_async and (task := self._task):
            with suppress(RuntimeError):  # It has just ended, and its loop with it.
                task.get_loop().call_soon_threadsafe(lambda: self._task and self._task.cancel())

    def recover(self, death: str) -> Loss | None:
        return None if self._settled else recovery.recover(self)

    def lapse(self) -> bool:
        return not self._settled and recovery.lapse(self)
