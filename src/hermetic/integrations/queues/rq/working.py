"""One job on RQ's own worker, with no fork and no signals."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from hermetic.jobs import time_limits, workers
from hermetic.jobs.adapter import Delivery, Job, Loss, QueueAdapter, Result

_OWN = ("prepare_job_execution", "handle_execution_ended")
_SETTLING = ("handle_job_success", "handle_job_retry", "handle_job_failure")


def described(job: Any) -> Job:
    return Job(job.id, job.func_name, job.args, job.kwargs, job.origin)


def _time_limit(seconds: int, kind: type[Exception], **_: Any) -> AbstractContextManager[None]:
    return time_limits.enforced((seconds, lambda: kind(f"the job outlasted its {seconds} seconds")))


def worker_class(rq: Any) -> Any:
    def fenced(name: str) -> Any:
        original = getattr(rq.SimpleWorker, name)

        def method(worker: Any, *args: Any, **keywords: Any) -> None:
            __tracebackhide__ = True
            if workers.is_dead():
                raise workers.Killed
            with workers.boundary("acknowledgement") if name in _SETTLING else workers.aside():
                original(worker, *args, **keywords)
                worker.last_step = name

        return method

    members = {name: fenced(name) for name in (*_OWN, *_SETTLING)}
    members |= {"death_penalty_class": staticmethod(_time_limit), "procline": lambda *_: None}
    return type("Worker", (rq.SimpleWorker,), {**members, "last_step": None})


def _classes(queue: Any) -> dict[str, Any]:
    return {
        "connection": queue.connection,
        "serializer": queue.serializer,
        "job_class": queue.job_class,
    }


def enqueue_scheduled(queue: Any) -> None:
    while queue.scheduled_job_registry.get_jobs_to_schedule(chunk_size=1):
        scheduler = import_module("rq.scheduler").RQScheduler(
            [queue], logging_level=None, **_classes(queue)
        )
        scheduler._connection = queue.connection
        scheduler.prepare_registries([queue.name])
        scheduler.enqueue_scheduled_jobs()


class Claimed(Delivery):
    def __init__(self, adapter: QueueAdapter, kind: Any, queue: Any, job: Any) -> None:
        super().__init__(adapter, described(job))
        self._queue, self._job = queue, job
        self._errors: list[BaseException] = []
        self._worker = kind(
            [queue],
            name="hermetic",
            prepare_for_work=False,
            exception_handlers=lambda _, __, error, ___: self._errors.append(error),
            **_classes(queue),
        )
        self._execution = self._worker.prepare_execution(job)

    def run(self) -> Result:
        job = self._job
        self._worker.perform_job(job, self._queue, self._execution)
        error = self._errors[-1] if self._errors else None
        if isinstance(error, KeyboardInterrupt):
            raise error
        if self._worker.last_step == "handle_job_success":
            return Result("completed", job._result)
        return Result(
            "failed" if job.get_status(refresh=False) == "failed" else "retried", error=error
        )

    def _lease(self) -> float | None:
        key = self._queue.started_job_registry.key
        until: float | None = self._queue.connection.zscore(key, self._execution.composite_key)
        return until

    def _abandon(self, until: float) -> None:
        clock = self.adapter.queues.clock
        clock.set(max(clock.now(), datetime.fromtimestamp(until + 1, UTC)))
        import_module("rq.registry").StartedJobRegistry(
            self._queue.name, death_penalty_class=_time_limit, **_classes(self._queue)
        ).cleanup()

    def recover(self, death: str) -> Loss | None:
        if self._worker.last_step in _SETTLING:
            return None
        if (until := self._lease()) and death == "worker":
            self._abandon(until)
        elif until and (job := self._queue.fetch_job(self.job.id)):
            self._worker.handle_job_failure(
                job, self._queue, exc_string="the work horse was killed", execution=self._execution
            )
        job = self._queue.fetch_job(self.job.id)
        if job and not job.is_failed:
            return None
        cause = "RQ has counted it as failed, since it has no retries left"
        return Loss("lost", cause, "enqueue it with retry=Retry(max=3), or pass that to @job")

    def lapse(self) -> bool:
        """RQ passes over a job that its worker has taken and not yet begun."""
        if not (self._job.should_retry and self._worker.last_step and (until := self._lease())):
            return False
        self._abandon(until)
        return True
