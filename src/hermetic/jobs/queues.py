"""The queue libraries that the app has loaded, kept in step with the sandbox's scopes."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from hermetic import children, layout
from hermetic.determinism.shared import DRIVEN, RELAYED
from hermetic.errors import HermeticError, blaming, nearest
from hermetic.jobs.adapter import QueueAdapter
from hermetic.jobs.relay import Relay
from hermetic.scope import Scope

if TYPE_CHECKING:
    from hermetic.determinism.clock import Clock
    from hermetic.sandbox import Sandbox


class Queues:
    def __init__(self, sandbox: "Sandbox") -> None:
        self.sandbox = sandbox
        self._prepare(sandbox.controls.clock, Relay(sandbox.controls.shared), os.getpid())
        self.redis = os.environ.get(children.REDIS) if sandbox.config.redis else None
        """The address of this worker's own."""
        sandbox.on_enter.append(self._enter)
        sandbox.on_leave.append(self._leave)

    def _prepare(self, clock: "Clock", relay: Relay, owner: int) -> None:
        self.clock, self._relay, self._owner = clock, relay, owner
        self._adapters: list[QueueAdapter] = []
        self._driven = self._has_guests = False
        self.began: datetime = self.clock.now()
        """When the test did. Schedules count from here."""
        self.drain: Callable[[], object] | None = None
        """While `driven`: for a library call that would wait for a worker."""
        self.app: Any = None
        """The object that `jobs` under [tool.hermetic] names, once a test has been driven."""
        self.unsupported: HermeticError | None = None
        self._saved: dict[Scope, dict[QueueAdapter, Any]] = {}

    @property
    def is_child(self) -> bool:
        return os.getpid() != self._owner

    @property
    def driven(self) -> bool:
        """The running test names `jobs`. In any other, a suite's eager mode is left as it is."""
        return bool(self._relay.cells[DRIVEN]) if self.is_child else self._driven

    @property
    def adapters(self) -> list[QueueAdapter]:
        """Each with what child processes have enqueued so far."""
        __tracebackhide__ = True
        if (self._has_guests or self._relay.cells[RELAYED]) and self._driven and not self.is_child:
            self._has_guests = True
            for library, message in self._relay.take():
                fix = 'name the module that makes its app as jobs = "shop.tasks:app" in [tool.hermetic]'
                what = "a child process enqueued a job, and loading its task here raised"
                with blaming("X_JOB_UNKNOWN", what, fix):
                    import_module(library)
                    home = next(each for each in self._adapters if library in each.modules)
                    home.receive(*message)
            self._relay.publish({each.name: each.results() for each in self._adapters})
        return self._adapters

    def pass_on(self, library: str, *message: Any) -> bool:
        """In a child process, for the `receive` of that module's adapter in the test's."""
        if passed := self.is_child and self.driven:
            self._relay.send(library, message)
        return passed

    def result(self, adapter: QueueAdapter, key: Any) -> Any:
        """In a child process: one of that adapter's `results` in the test's, or None."""
        return self._relay.results(adapter.name).get(key) if self.is_child else None

    def add(self, kind: Callable[["Queues"], QueueAdapter], library: str) -> None:
        """A library that has changed fails only the tests that name `jobs`. The seal keeps the
        others from its broker."""
        try:
            self._adapters.append(kind(self))
        except (AttributeError, ImportError) as error:
            self.unsupported = unsupported(library, error)

    def begin(self, *, for_the_app: bool = False) -> None:
        """The app can be called without the jobs of a library that `jobs` does not name."""
        __tracebackhide__ = True
        if self.app is None and (target := self.sandbox.config.jobs):
            self.app = layout.load(self.sandbox.config.root, target, "jobs")
            if isinstance(self.app, type) and issubclass(self.app, QueueAdapter):
                self.add(self.app, self.app.name)
        if self.unsupported and (self.app or not for_the_app):
            raise self.unsupported
        self._relay.discard()
        self._driven, self.began, self._owner = True, self.clock.now(), os.getpid()
        self._relay.cells[DRIVEN] = 1
        for adapter in self._adapters:
            adapter.restore(None)
            adapter.clear()

    def end(self) -> None:
        self._driven, self.drain = False, None

    def find(self, task: Any) -> tuple[QueueAdapter, Any]:
        """The adapter of a task, and the task itself if it was given by name."""
        __tracebackhide__ = True
        if self.unsupported:
            raise self.unsupported
        for adapter in self.adapters:
            if isinstance(task, str) and task in (tasks := adapter.tasks()):
                return adapter, tasks[task]
            if not isinstance(task, str) and adapter.owns(task):
                return adapter, task
        names = [name for adapter in self.adapters for name in adapter.tasks()]
        given = task if isinstance(task, str) else getattr(task, "__name__", type(task).__name__)
        fix = (
            'pass the decorated task, or name its app as jobs = "shop.tasks:app" in [tool.hermetic]'
        )
        if names and isinstance(task, str):
            fix = f'did you mean "{nearest(task, names)}"?'
        raise HermeticError("X_JOB_UNKNOWN", f"{given} is no task of a queue library in use", fix)

    def _enter(self, scope: Scope) -> None:
        # Not at `end`: a child would run the jobs that the test left, while they are undone.
        self._relay.cells[DRIVEN] = self._driven
        if scope.width == "block":
            self._saved[scope] = {adapter: adapter.save() for adapter in self.adapters}

    def _leave(self, scope: Scope) -> None:
        saved = self._saved.pop(scope, {})
        self._relay.discard()
        self._has_guests &= self._driven
        for adapter in self._adapters:
            adapter.restore(saved.get(adapter))


@cache
def of(sandbox: "Sandbox") -> Queues:
    return Queues(sandbox)


def unsupported(library: str, error: object) -> HermeticError:
    from importlib import metadata

    version = "of an unknown version"
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version(library)
    return HermeticError(
        "X_JOB_LIBRARY_UNSUPPORTED",
        f"{library} {version} does not run jobs the way that hermetic knows: {error}",
        f"pip install --upgrade pytest-hermetic {library}  # or pin the version that its page in docs/ names",
    )
