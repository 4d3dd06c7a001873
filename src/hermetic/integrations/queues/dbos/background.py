"""DBOS's own threads, for a test that does not name `jobs`: from its first workflow to its end."""

import threading
import time
from contextlib import suppress
from typing import Any

from dbos import _context, _dbos, _sys_db, _sys_db_postgres

from hermetic.hooks import around
from hermetic.integrations.queues.dbos.runs import PATIENCE
from hermetic.jobs import workers
from hermetic.jobs.queues import Queues

_LOOPS = ("queue_thread", "background_jobs_thread", "dynamic_scheduler_loop")


def launched() -> Any:
    instance: Any = _dbos._dbos_global_instance
    return instance if instance and instance._sys_db_field else None


class Background:
    def __init__(self, queues: Queues) -> None:
        self._queues, self._lock = queues, threading.Lock()
        self._loops = [getattr(_dbos, name) for name in _LOOPS]
        self._threads: list[threading.Thread] = []
        self._stop, self._ending = threading.Event(), threading.Event()
        self._instance: Any = None
        for name in _LOOPS:
            around(_dbos, name)(lambda *_: None)

    def follow_scopes(self) -> None:
        """In the test's process, where our waits also take the place of notifications."""
        for name in ("run_notification_listener", "run_notifier"):
            around(_sys_db_postgres.PostgresSystemDatabase, name)(lambda *_: None)
        around(_sys_db.SystemDatabase, "run_notification_listener")(lambda *_: None)
        self._queues.sandbox.on_enter.append(lambda _: self.stop())

    def start(self) -> None:
        dbos = launched()
        with self._lock:
            if self._queues.driven or self._threads or self._ending.is_set() or not dbos:
                return
            self._instance, self._stop = dbos, threading.Event()
            every = dbos._config.get("runtimeConfig", {}).get("scheduler_polling_interval_sec")
            scheduler = (dbos._sys_db, every or 30.0, dbos._background_lease.held)
            for loop, args in zip(self._loops, ([dbos], [dbos], scheduler), strict=True):
                thread = threading.Thread(target=loop, args=(self._stop, *args), daemon=True)
                thread.start()
                self._threads.append(thread)

    def stop(self) -> None:
        if self._threads:
            self._stop.set()
            for thread in self._threads:
                for _ in range(int(PATIENCE * 100)):
                    for wake in list(self._instance._queue_wake_events.values()):
                        wake.set()
                    thread.join(0.01)
                    if not thread.is_alive():
                        break
            self._threads = []

    def end(self) -> None:
        """Also end the workflows that are still running, each at its next wait or write."""
        if not (dbos := self._instance):
            return
        self._ending.set()
        self.stop()
        running = [task for task in list(dbos._workflow_tasks) if task.get_loop().is_running()]
        for task in running:
            with suppress(RuntimeError):  # Its loop has just closed.
                task.get_loop().call_soon_threadsafe(task.cancel)
        until, pause = time.monotonic() + PATIENCE, threading.Event()
        while time.monotonic() < until:
            halted = sum(not task.get_loop().is_running() for task in list(dbos._workflow_tasks))
            if len(dbos._active_workflows_set.activeList()) <= halted:
                break
            pause.wait(0.001)
        self._instance = None
        self._ending.clear()

    def fence(self) -> None:
        __tracebackhide__ = True
        if self._ending.is_set() and _context.get_local_dbos_context():
            raise workers.Killed

    def sleep(self, seconds: float) -> None:
        __tracebackhide__ = True
        self._ending.wait(seconds)
        self.fence()
