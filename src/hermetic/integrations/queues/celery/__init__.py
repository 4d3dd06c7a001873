"""Celery. Nothing is loaded here until the app has loaded Celery's own `Celery` class."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from hermetic.errors import HermeticError
from hermetic.integrations.queues.celery.store import Store, lease
from hermetic.jobs.adapter import Allowed, Delivery, Job, QueueAdapter
from hermetic.jobs.queues import Queues, unsupported
from hermetic.patching import when_imported

if TYPE_CHECKING:
    from hermetic.integrations.queues.celery.broker import Broker
    from hermetic.integrations.queues.celery.store import Envelope

_FALLBACK = "default"
"""The name of the app that Celery makes up for a thread that has none."""


class Adapter(QueueAdapter):
    name = "Celery"
    modules = ("celery.app.base",)
    deaths = ("machine", "pool's child process")

    def __init__(self, queues: Queues) -> None:
        super().__init__(queues)
        self.store = Store()
        self._loaded = False
        self._moved: Exception | None = None
        when_imported("celery.app.base", self._divert)

    def _divert(self, base: ModuleType) -> None:
        try:
            from hermetic.integrations.queues.celery import diversion

            diversion.install(self, base.Celery)
            self._loaded = True
        except (AttributeError, ImportError) as error:
            self._moved = error

    def broker(self, app: Any) -> "Broker":
        if "hermetic_broker" not in vars(app):
            from hermetic.integrations.queues.celery.broker import Broker

            app.hermetic_broker = Broker(self, app)
        found: Broker = app.hermetic_broker
        return found

    def pass_on(self, app: Any, task: str | None, method: str, *args: Any) -> bool:
        """In a child process: have the test's call that method of the app's broker."""
        if not (self.queues.is_child and self.queues.driven):
            return False
        module = getattr(app.tasks.get(task), "__module__", None)
        return self.queues.pass_on(self.modules[0], app.main, module, method, args)

    def receive(self, *message: Any) -> None:
        main, module, method, args = message
        if module not in (None, "__main__"):
            import_module(module)
        apps = self.apps() or [import_module("celery").current_app._get_current_object()]
        getattr(self.broker(next((app for app in apps if app.main == main), apps[0])), method)(
            *args
        )

    def results(self) -> dict[Any, Any]:
        return self.store.results

    def clear(self) -> None:
        __tracebackhide__ = True
        try:
            if self._loaded:
                from hermetic.integrations.queues.celery import worker  # noqa: F401
        except (AttributeError, ImportError) as error:
            self._moved = error
        if self._moved:
            raise unsupported("celery", self._moved)

    def apps(self) -> list[Any]:
        """Each with its tasks imported, as a worker has. The one in [tool.hermetic] is first."""
        self.clear()
        if not self._loaded:
            return []
        from hermetic.integrations.queues.celery import worker

        def rank(app: Any) -> tuple[bool, bool, str]:
            return app is not self.queues.app, app.main == _FALLBACK, app.main or ""

        return [worker.started(app) for app in sorted(worker.active_apps(), key=rank)]

    def owns(self, task: Any) -> bool:
        if not self._loaded:
            return False
        from celery import Task

        return isinstance(task, Task)

    def tasks(self) -> Mapping[str, Any]:
        found = (each for app in reversed(self.apps()) for each in app.tasks.items())
        return {name: task for name, task in found if not name.startswith("celery.")}

    def task_for(self, envelope: "Envelope") -> Any:
        """One app may send by name to the workers of another. None if no app has the task."""
        name = envelope.job.name
        if envelope.app.finalized and name in envelope.app.tasks:
            return envelope.app.tasks[name]
        return next((a.tasks[name] for a in (envelope.app, *self.apps()) if name in a.tasks), None)

    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        if task.app.main == _FALLBACK:  # A shared task, on a thread where no app is current.
            task = self.tasks().get(task.name, task)
        return str(task.apply_async(args, kwargs).id)

    def queued(self) -> list[Job]:
        return [envelope.job for envelope in self.store.waiting]

    def _ready_at(self, envelope: "Envelope") -> datetime | None:
        job = envelope.job
        return max(filter(None, (job.due, self.store.free_at.get(job.name))), default=None)

    def claim(self, allowed: Allowed | None) -> Delivery | None:
        now = self.queues.clock.now()
        for index, envelope in enumerate(self.store.waiting):
            if (self._ready_at(envelope) or now) <= now and (
                not allowed or allowed(envelope.job.id)
            ):
                from hermetic.integrations.queues.celery.worker import Claim

                return Claim(self, self.store.waiting.pop(index))
        return None

    def next_timer(self, after: datetime) -> datetime | None:
        instants = map(self._ready_at, self.store.waiting)
        return min((at for at in instants if at and at > after), default=None)

    def cancel(self, job_id: str) -> None:
        from hermetic.integrations.queues.celery.worker import Claim

        for envelope in [each for each in self.store.waiting if each.job.id == job_id]:
            self.store.waiting.remove(envelope)
            envelope.app.control.revoke(job_id)
            Claim(self, envelope).run()  # Discarding it tells its chord and the app's receivers.

    def _entries(self) -> list[Any]:
        if not (apps := self.apps()):
            return []
        from hermetic.integrations.queues.celery import beat

        return [entry for app in apps for entry in beat.entries(app, self.queues.began)]

    def next_schedule(self, after: datetime) -> datetime | None:
        return min((entry.next_after(after) for entry in self._entries()), default=None)

    def fire_schedules(self, at: datetime) -> None:
        for entry in self._entries():
            if entry.next_after(at - timedelta.resolution) == at:
                entry.send()

    def limits(self) -> list[HermeticError]:
        found = []
        for name, task in self.tasks().items():
            seconds, setting = lease(task.app)
            if task.acks_late and (limit := task.time_limit or 0) > seconds:
                cause = f"{name} may run for {limit} s, and is delivered again after {seconds} s"
                fix = f"lower its time_limit, or raise {setting}"
                found.append(HermeticError("X_JOB_OUTLASTS_DRAIN", cause, fix))
        return found

    def save(self) -> Any:
        return self.store.copy()

    def restore(self, saved: Any) -> None:
        self.store = saved.copy() if saved else Store()
