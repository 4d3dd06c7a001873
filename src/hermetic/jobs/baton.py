"""Workers on threads of their own, of which one runs at a time."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from hermetic.errors import HermeticError
from hermetic.jobs import workers
from hermetic.sandbox import Sandbox

_LOOK_AFTER = 0.001
_PATIENCE = 20.0
_WAITING = "select pid, pg_blocking_pids(pid) from pg_locks where not granted"


class Seat:
    """Its state is "idle", "running", "paused" or, while it waits for a lock, "blocked"."""

    def __init__(self, number: int, changed: threading.Condition) -> None:
        self.number, self.state, self._changed = number, "idle", changed
        self.worker = workers.Worker()
        self.error: BaseException | None = None
        self._work: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=f"worker {number}", daemon=True)
        self._thread.start()

    def start(self, worker: workers.Worker, work: Callable[[], object]) -> None:
        self.worker = worker
        self.turn("running")
        self._work.put(work)

    def turn(self, state: str) -> None:
        with self._changed:
            self.state = state
            self._changed.notify_all()

    def pause(self) -> None:
        with self._changed:
            self.turn("paused")
            self._changed.wait_for(lambda: self.state == "running")

    def _serve(self) -> None:
        while work := self._work.get():
            try:
                work()
            except BaseException as error:
                self.error = error
            self.turn("idle")
        for tidy in workers.before_exit:
            tidy()

    def close(self) -> None:
        self._work.put(None)
        if self.state == "idle":
            self._thread.join()


class Baton:
    def __init__(self, sandbox: Sandbox, count: int) -> None:
        self._sandbox, self._changed = sandbox, threading.Condition()
        self.seats = [Seat(number + 1, self._changed) for number in range(count)]
        self._holders: set[int] = set()

    def those(self, *states: str) -> list[Seat]:
        return [seat for seat in self.seats if seat.state in states]

    def free_to_move(self) -> list[Seat]:
        """While one waits for a lock, only its holder goes on: two that woke together would race."""
        paused = self.those("paused")
        if self.those("blocked"):
            return [seat for seat in paused if seat.worker.session in self._holders] or paused
        return paused + self.those("idle")[:1]

    def settle(self) -> None:
        """Wait until no worker moves, and one at least can: Postgres ends a deadlock by itself."""
        __tracebackhide__ = True
        until = time.monotonic() + _PATIENCE
        while True:
            with self._changed:
                if self._changed.wait_for(
                    lambda: not self.those("running", "blocked"), _LOOK_AFTER
                ):
                    break
                moving = self.those("running", "blocked")
            databases = self._sandbox.databases.values()
            blockers = {pid: by for each in databases for pid, by in each.admin.sql(_WAITING)}
            self._holders = {pid for by in blockers.values() for pid in by}
            with self._changed:
                stopped = [
                    s for s in moving if s.worker.session in blockers and s.state != "paused"
                ]
                for seat in stopped:
                    seat.state = "blocked"
                if stopped == moving and self.those("paused"):
                    break
            if time.monotonic() > until:
                raise HermeticError(
                    "X_JOB_SIM_STUCK",
                    f"a worker has not moved for {_PATIENCE:g} s: it waits for something outside "
                    "the simulation, such as the test's own transaction or a threading.Lock",
                    "commit before simulating, and keep the jobs' locks in Postgres or Redis",
                )
        for seat in self.seats:
            if error := seat.error:
                seat.error = None
                raise error

    def stop(self) -> None:
        """Unwind whatever is still under way."""
        for seat in self.those("running", "paused", "blocked"):
            seat.worker.dead = True
        while paused := self.those("paused"):
            paused[0].turn("running")
            self.settle()

    def close(self) -> None:
        for seat in self.seats:
            seat.close()
