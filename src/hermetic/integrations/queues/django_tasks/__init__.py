"""Django's tasks: `django.tasks`, and its backport `django_tasks`."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from hermetic.hooks import around
from hermetic.integrations.queues.django_tasks.memory import Memory, packed, unpacked
from hermetic.integrations.queues.django_tasks.rows import Rows
from hermetic.jobs.adapter import Allowed, Delivery, Job, QueueAdapter
from hermetic.jobs.queues import Queues
from hermetic.patching import when_imported


class Adapter(QueueAdapter):
    name = "Django's tasks"
    modules = ("django.tasks", "django_tasks")
    tables = ("*django_tasks_database_dbtaskresult",)

    def __init__(self, queues: Queues) -> None:
        super().__init__(queues)
        self._kinds: tuple[type, ...] = ()
        self._tasks: dict[str, Any] = {}
        self._memory, self._rows = Memory(self), Rows(self)
        for package in self.modules:
            when_imported(f"{package}.base", self._hook)
            when_imported(f"{package}.backends.dummy", partial(self._hook_results, package))

    def _hook(self, base: Any) -> None:
        self._kinds += (base.Task,)

        @around(base.Task, "__post_init__")
        def _(validate: Any, task: Any) -> None:
            validate(task)
            self._tasks.setdefault(task.module_path, task)

        @around(base.Task, "get_backend")
        def _(get: Any, task: Any) -> Any:
            backend = get(task)
            return self._stand_in(backend, base.__package__) if self.queues.driven else backend

    def _hook_results(self, package: str, dummy: Any) -> None:
        """A view asks the configured backend for a result, and not the task's."""
        immediate = import_module(f"{package}.backends.immediate").ImmediateBackend

        def ask(name: str, own: Any, backend: Any, result_id: str) -> Any:
            if not self.queues.driven:
                return own(backend, result_id)
            return getattr(self._stand_in(backend, package), name)(result_id)

        def get_result(own: Any, backend: Any, result_id: str) -> Any:
            return ask("get_result", own, backend, result_id)

        async def aget_result(own: Any, backend: Any, result_id: str) -> Any:
            return await ask("aget_result", own, backend, result_id)

        around(immediate, "get_result")(get_result)
        around(dummy.DummyBackend, "get_result")(get_result)
        around(dummy.DummyBackend, "aget_result")(aget_result)

    def _stand_in(self, backend: Any, package: str) -> Any:
        """Test settings often name one of these two where production has the database."""
        immediate = import_module(f"{package}.backends.immediate").ImmediateBackend
        dummy = import_module(f"{package}.backends.dummy").DummyBackend
        if not isinstance(backend, (immediate, dummy)):
            return backend
        kind = self._memory.backend(package)
        if self._has_rows():
            database = import_module("django_tasks_db.backend").DatabaseBackend
            kind = database if database.task_class is immediate.task_class else kind
        return kind(backend.alias, {"QUEUES": backend.queues})

    def _has_rows(self) -> bool:
        apps = getattr(sys.modules.get("django.apps"), "apps", None)
        return bool(apps and apps.ready and apps.is_installed("django_tasks_db"))

    def owns(self, task: Any) -> bool:
        return isinstance(task, self._kinds)

    def tasks(self) -> Mapping[str, Any]:
        return self._tasks

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        return str(task.enqueue(*args, **kwargs).id)

    def queued(self) -> list[Job]:
        return self._memory.queued() + (self._rows.jobs("READY") if self._has_rows() else [])

    def in_flight(self) -> list[Job]:
        return self._rows.jobs("RUNNING") if self._has_rows() else []

    def claim(self, allowed: Allowed | None) -> Delivery | None:
        held = self._memory.claim(allowed)
        return held or (self._rows.claim(allowed) if self._has_rows() else None)

    def cancel(self, job_id: str) -> None:
        if not self._memory.waiting.pop(job_id, None):
            self._rows.model.objects.filter(id=job_id).delete()

    def clear(self) -> None:
        if self._has_rows():
            self._rows.clear()

    def receive(self, *message: Any) -> None:
        result = unpacked(message)
        result.task.get_backend()._execute_task(result)

    def results(self) -> dict[Any, Any]:
        return {key: packed(result) for key, result in self._memory.results.items()}

    def save(self) -> Any:
        return [dict(kept) for kept in self._state()]

    def restore(self, saved: Any) -> None:
        for number, kept in enumerate(self._state()):
            kept.clear()
            kept.update(saved[number] if saved else {})

    def _state(self) -> tuple[dict[Any, Any], ...]:
        return self._memory.waiting, self._memory.results, self._rows.order
