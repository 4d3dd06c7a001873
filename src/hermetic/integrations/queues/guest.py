"""The queue libraries in a child process, which has no sandbox and no workers of its own."""

import os
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from hermetic import children
from hermetic.determinism.shared import Shared
from hermetic.hooks import around
from hermetic.jobs.queues import Queues
from hermetic.jobs.relay import Relay

if TYPE_CHECKING:
    from hermetic.integrations.queues.dbos.background import Background


class Guest(Queues):
    """The same adapters catch each enqueue, and pass it on to the test's process."""

    serves_the_app = between_tests = False
    threads: "Background | None" = None

    def __init__(self) -> None:
        clock: Any = SimpleNamespace(now=lambda: datetime.now(UTC))
        self._prepare(clock, Relay(Shared(os.environ[children.SANDBOX])), owner=0)
        self.redis = os.environ.get(children.REDIS)

    @property
    def holds(self) -> bool:
        """Whether a worker within this process is to take no job."""
        return self.driven or self.between_tests

    def wake(self) -> None:
        if self.threads:
            self.threads.start()

    def rest(self) -> None:
        if self.threads:
            self.threads.stop()

    def forget(self) -> None:
        for adapter in self.adapters:
            adapter.restore(None)


@cache
def here() -> Guest:
    return Guest()


@cache
def adapt(home: str, library: str) -> None:
    """A library that has changed is left as it is. The test's process says so."""
    try:
        queues = here()
        if home == "procrastinate":
            _hold_procrastinate(queues)
        elif home == "dbos":
            import_module(f"{__package__}.dbos.child").install(queues)
        else:
            queues.add(import_module(f"{__package__}.{home}").Adapter, library)
    except (AttributeError, ImportError, OSError):
        return


def _hold_procrastinate(queues: Guest) -> None:
    """Its jobs are rows that the test sees anyway, unless a worker in the app takes them first.

    A worker that a test starts as a process of its own is meant to.
    """

    @around(import_module("procrastinate.manager").JobManager, "fetch_job")
    async def _(fetch: Any, *args: Any, **keywords: Any) -> Any:
        held = queues.serves_the_app and queues.holds
        return None if held else await fetch(*args, **keywords)
