"""For an app with no worker of its own: the immediate backend, made to wait for ours."""

import sys
from dataclasses import fields, replace
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from hermetic.jobs import workers
from hermetic.jobs.adapter import Allowed, Delivery, Job, Loss, QueueAdapter, Result
from hermetic.jobs.queues import unsupported

_OPTIONS = ("priority", "queue_name", "backend", "run_after")


class Memory:
    def __init__(self, adapter: QueueAdapter) -> None:
        self.adapter = adapter
        self.waiting: dict[str, tuple[Any, Any]] = {}
        """Each job's backend and task result, by id."""
        self.results: dict[str, Any] = {}
        self._backends: dict[str, Any] = {}

    def backend(self, package: str) -> Any:
        if package not in self._backends:
            self._backends[package] = self._holding(package)
        return self._backends[package]

    def _holding(self, package: str) -> Any:
        immediate = import_module(f"{package}.backends.immediate").ImmediateBackend
        if not hasattr(immediate, "_execute_task"):
            library = "django" if package == "django.tasks" else "django-tasks"
            raise unsupported(library, "ImmediateBackend has no _execute_task")

        def hold(backend: Any, result: Any) -> None:
            queues = self.adapter.queues
            if queues.is_child and queues.pass_on(package, *packed(result)):
                self.results[result.id] = result
                return
            with workers.boundary("enqueue", ConnectionError):
                self.waiting[result.id], self.results[result.id] = (backend, result), result

        def get_result(_: object, result_id: str) -> Any:
            if published := self.adapter.queues.result(self.adapter, result_id):
                return unpacked(published)
            if result_id not in self.results:
                raise import_module(f"{package}.exceptions").TaskResultDoesNotExist(result_id)
            return self.results[result_id]

        members = {
            "supports_defer": True,
            "supports_get_result": True,
            "get_result": get_result,
            "_execute_task": hold,
            "execute": immediate._execute_task,
            "finished": import_module(f"{package}.signals").task_finished,
        }
        return type("WaitingBackend", (immediate,), members)

    def queued(self) -> list[Job]:
        return [_job(result) for _, result in self.waiting.values()]

    def claim(self, allowed: Allowed | None) -> Delivery | None:
        now = self.adapter.queues.clock.now()
        due = (
            result
            for _, result in self.waiting.values()
            if (not (after := result.task.run_after) or after.astimezone() <= now)
            and (not allowed or allowed(result.id))
        )
        first = max(due, key=lambda result: result.task.priority, default=None)
        return first and _Held(self, *self.waiting.pop(first.id))


def packed(result: Any) -> tuple[Any, ...]:
    """For another process. A task cannot be pickled, since it has taken its function's name."""
    task = result.task
    options = {name: getattr(task, name) for name in _OPTIONS}
    state = {field.name: getattr(result, field.name) for field in fields(result)}
    return type(result), task.module_path, options, state | {"task": None}


def unpacked(message: tuple[Any, ...]) -> Any:
    kind, path, options, state = message
    result = object.__new__(kind)
    for name, content in (state | {"task": resolve_name(path).using(**options)}).items():
        object.__setattr__(result, name, content)
    return result


def _job(result: Any) -> Job:
    task = result.task
    due = task.run_after and task.run_after.astimezone()
    return Job(result.id, task.module_path, result.args, result.kwargs, task.queue_name, due)


class _Held(Delivery):
    def __init__(self, memory: Memory, backend: Any, result: Any) -> None:
        super().__init__(memory.adapter, _job(result))
        # A copy, since a checkpoint may bring the waiting one back.
        self._memory, self._backend = memory, backend
        self._result = replace(result, errors=[], worker_ids=[])
        self._settled = False

    def run(self) -> Result:
        errors: list[BaseException | None] = []

        def finished(task_result: Any, **_: Any) -> None:
            if task_result is self._result and task_result.errors:
                errors.append(sys.exception())

        self._backend.finished.connect(finished)
        try:
            self._backend.execute(self._result)
        finally:
            self._backend.finished.disconnect(finished)
        with workers.boundary("acknowledgement"):
            self._settled, self._memory.results[self.job.id] = True, self._result
        if errors:
            return Result("failed", error=errors[0])
        return Result("completed", self._result.return_value)

    def recover(self, death: str) -> Loss | None:
        cause = "the immediate and dummy backends keep no job that could be delivered again"
        fix = 'add "django_tasks_db" to INSTALLED_APPS, and declare a @hermetic.job_recovery'
        return None if self._settled else Loss("lost", cause, fix)
