"""The queue libraries that the app has loaded, kept in step with the sandbox's scopes."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

from hermetic import layout
from hermetic.errors import HermeticError, nearest
from hermetic.jobs.adapter import QueueAdapter
from hermetic.sandbox import Sandbox
from hermetic.scope import Scope


class Queues:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox, self.clock = sandbox, sandbox.controls.clock
        self.adapters: list[QueueAdapter] = []
        self.driven = False
        """The running test names `jobs`. In any other, a suite's eager mode is left as it is."""
        self.began: datetime = self.clock.now()
        """When the test did. Schedules count from here."""
        self.drain: Callable[[], object] | None = None
        """While `driven`: for a library call that would wait for a worker."""
        self.app: Any = None
        """The object that `jobs` under [tool.hermetic] names, once a test has been driven."""
        self._unsupported: HermeticError | None = None
        self._saved: dict[Scope, dict[QueueAdapter, Any]] = {}
        sandbox.on_enter.append(self._enter)
        sandbox.on_leave.append(self._leave)

    def add(self, kind: Callable[["Queues"], QueueAdapter], library: str) -> None:
        """A library that has changed fails only the tests that name `jobs`. The seal keeps the
        others from its broker."""
        try:
            self.adapters.append(kind(self))
        except (AttributeError, ImportError) as error:
            self._unsupported = unsupported(library, error)

    def begin(self) -> None:
        __tracebackhide__ = True
        if self.app is None and (target := self.sandbox.config.jobs):
            self.app = layout.load(self.sandbox.config.root, target, "jobs")
            if isinstance(self.app, type) and issubclass(self.app, QueueAdapter):
                self.add(self.app, self.app.name)
        if self._unsupported:
            raise self._unsupported
        self.driven, self.began = True, self.clock.now()
        for adapter in self.adapters:
            adapter.restore(None)
            adapter.clear()

    def end(self) -> None:
        self.driven, self.drain = False, None

    def find(self, task: Any) -> tuple[QueueAdapter, Any]:
        """The adapter of a task, and the task itself if it was given by name."""
        __tracebackhide__ = True
        if self._unsupported:
            raise self._unsupported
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
        if scope.width == "block":
            self._saved[scope] = {adapter: adapter.save() for adapter in self.adapters}

    def _leave(self, scope: Scope) -> None:
        saved = self._saved.pop(scope, {})
        for adapter in self.adapters:
            adapter.restore(saved.get(adapter))


@cache
def of(sandbox: Sandbox) -> Queues:
    return Queues(sandbox)


def unsupported(library: str, error: object) -> HermeticError:
    from importlib import metadata

    version = "of an unknown version"
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version(library)
    return HermeticError(
        "X_JOB_LIBRARY_UNSUPPORTED",
        f"{library} {version} does not run jobs the way that hermetic knows: {error}",
        f"pip install --upgrade pytest-hermetic {library}  # or pin a version that docs/jobs.md lists",
    )
