"""A result backend in the store. Waiting on it runs the workers, or raises, and never sleeps."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from celery import exceptions, states
from celery.backends.base import KeyValueStoreBackend

from hermetic.errors import HermeticError
from hermetic.jobs import workers

if TYPE_CHECKING:
    from hermetic.integrations.queues.celery import Adapter


class Backend(KeyValueStoreBackend):  # type: ignore[misc]
    supports_autoexpire = supports_native_join = implements_incr = True

    def __init__(self, adapter: "Adapter", app: Any) -> None:
        super().__init__(app, max_cached_results=-1)
        self._adapter = adapter

    @property
    def _values(self) -> dict[Any, Any]:
        __tracebackhide__ = True
        if workers.is_dead():
            raise workers.Killed
        return self._adapter.store.results

    def get(self, key: bytes) -> Any:
        return self._adapter.queues.result(self._adapter, key) or self._values.get(key)

    def mget(self, keys: Iterable[bytes]) -> list[Any]:
        return [self.get(key) for key in keys]

    def set(self, key: bytes, value: Any) -> None:
        self._values[key] = value
        self._adapter.pass_on(self.app, None, "keep", key, value)

    def delete(self, key: bytes) -> None:
        self._values.pop(key, None)

    def incr(self, key: bytes) -> Any:
        self.set(key, count := self._values.get(key, 0) + 1)
        return count

    def wait_for(self, task_id: str, timeout: float | None = None, **options: Any) -> Any:
        __tracebackhide__ = True
        self._work_until_ready([task_id], timeout, options.get("on_interval"))
        return self.get_task_meta(task_id)

    def get_many(
        self, task_ids: Iterable[str], timeout: float | None = None, **options: Any
    ) -> Any:
        __tracebackhide__ = True
        self._work_until_ready(task_ids, timeout, options.get("on_interval"))
        return super().get_many(task_ids, timeout=timeout, **options | {"interval": 0})

    def _work_until_ready(
        self, ids: Iterable[str], timeout: float | None, check: Callable[[], object] | None
    ) -> None:
        """A timeout lets the clock run on for that long, as it would while the caller waited."""
        __tracebackhide__ = True
        queues, clock = self._adapter.queues, self._adapter.queues.clock

        def unready() -> list[str]:
            return [each for each in ids if self.get_state(each) not in states.READY_STATES]

        if not unready():
            return
        if not queues.drain or workers.current():
            cause = "get() waits for a Celery task, and no worker can run it here"
            fix = "name the `jobs` fixture in the test; within a task, use a chain and not get()"
            raise HermeticError("X_JOB_INCOMPLETE", cause, fix)
        deadline = clock.now() + timedelta(seconds=timeout or 0)
        while True:
            queues.drain()
            if not (left := unready()):
                return
            if check:
                check()  # It raises the error of an earlier task in the chain.
            due = self._adapter.next_timer(clock.now())
            if not due or due > deadline or clock.mode == "real":
                break
            clock.set(due)
        if timeout is not None:
            raise exceptions.TimeoutError("The operation timed out.")
        cause = f"get() would wait for ever: task {left[0]} has no result, and nothing is due"
        fix = 'let time pass first with jobs.tick("1h"), or pass a timeout'
        raise HermeticError("X_JOB_INCOMPLETE", cause, fix)
