"""What hermetic needs of a queue library. `hermetic.conformance` checks an implementation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from hermetic.jobs.queues import Queues

Allowed = Callable[[str], bool]
"""Whether the job with this id may be claimed."""


@dataclass(frozen=True)
class Job:
    id: str
    """The same for each attempt."""
    name: str
    args: Sequence[Any] = field(default=(), repr=False)
    kwargs: Mapping[str, Any] = field(default_factory=dict, repr=False)
    queue: str = ""
    due: datetime | None = None
    """The first instant at which it can go on, or None if it was not delayed."""
    key: str | None = None
    """Jobs with the same key take effect once between them."""
    waiting: bool = False
    """Until `due`, or for good if that is None, only an event or another job can wake it."""


@dataclass(frozen=True)
class StepRun:
    """One real run of a step's body. A replay from storage is none."""

    name: str
    completed: bool


@dataclass(frozen=True)
class Result:
    outcome: str
    """One of "completed", "retried", "failed", "suspended", "cancelled" and "expired"."""
    result: Any = None
    error: BaseException | None = None


@dataclass(frozen=True)
class Loss:
    """Why a dead worker's job does not come back."""

    verdict: str
    """ "lost" if the queue has given it up, and "stuck" if it counts as running for ever."""
    cause: str
    fix: str
    """The setting to change."""


class Delivery(ABC):
    """A job that a worker has claimed."""

    def __init__(self, adapter: "QueueAdapter", job: Job) -> None:
        self.adapter, self.job = adapter, job
        self.steps: list[StepRun] = []

    @abstractmethod
    def run(self) -> Result:
        """Run it through the library's own worker code, until it ends or has to wait.

        This may be called on any thread, and on several at once for different deliveries. The
        library's own statements go within `workers.aside()`, and the one write that settles the job
        within `workers.boundary("acknowledgement")`. Once `workers.is_dead()`, nothing more may
        reach the queue's state, and this may return anything or let `Killed` through.
        """

    @abstractmethod
    def recover(self, death: str) -> Loss | None:
        """Its worker has died. Let the library's own recovery, under the app's settings, queue it
        again, moving the clock for as long as that takes. No other worker is running."""

    def lapse(self) -> bool:
        """Let its lease run out while its worker lives. False if that would not redeliver it."""
        return False

    def duplicate(self) -> bool:
        """Queue it a second time while it runs. False if this queue never does."""
        return False


class QueueAdapter(ABC):
    """Made once, when the app imports the library. From then on no enqueue may reach a real broker."""

    name: str
    tables: tuple[str, ...] = ()
    """Patterns for the queue's own tables, as `db.changes()` names them."""
    messages: tuple[str, ...] = ()
    """Those of its tables whose rows the app sends, and which are compared as effects."""
    redis_keys: tuple[str, ...] = ()
    """Patterns for the queue's own keys."""
    modules: tuple[str, ...] = ()
    """Those in whose name a child process calls `queues.pass_on`."""
    deaths: tuple[str, ...] = ("worker",)
    """What can die, where the library recovers differently from each."""

    def __init__(self, queues: "Queues") -> None:
        self.queues = queues

    @abstractmethod
    def owns(self, task: Any) -> bool: ...

    @abstractmethod
    def tasks(self) -> Mapping[str, Any]:
        """The app's own, by name."""

    @abstractmethod
    def enqueue(self, task: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
        """By the library's own call. Returns the job's id."""

    @abstractmethod
    def queued(self) -> list[Job]:
        """Those that have not ended and that no worker holds, due or not."""

    @abstractmethod
    def claim(self, allowed: Allowed | None) -> Delivery | None:
        """The job that a worker would get now, if any, heeding locks and limits."""

    @abstractmethod
    def cancel(self, job_id: str) -> None: ...

    def in_flight(self) -> list[Job]:
        """Those that the queue itself counts as running, beyond the ones our workers hold."""
        return []

    def next_timer(self, after: datetime) -> datetime | None:
        """The first later instant at which `claim` may give more: a delay, a sleep or a limit."""
        return min((j.due for j in self.queued() if j.due and j.due > after), default=None)

    def next_schedule(self, after: datetime) -> datetime | None:
        """The first later instant at which a periodic job falls due."""
        return None

    def fire_schedules(self, at: datetime) -> None:  # noqa: B027
        """Enqueue what `next_schedule` named this instant for. The clock stands there."""

    def fail_step(self, name: str | None) -> None:
        """Make that step raise `workers.Forced` in place of running, until called with None."""
        if name is not None:
            cause = f"{self.name} has no steps, so none can be made to fail"
            raise HermeticError("X_INVARIANT", cause, "leave out failing=")

    def limits(self) -> list[HermeticError]:
        """Each task whose time limit outlasts its lease."""
        return []

    def clear(self) -> None:  # noqa: B027
        """A test that names `jobs` begins: empty a queue that is kept in a database."""

    def receive(self, *message: Any) -> None:  # noqa: B027
        """Take what a child process gave to `queues.pass_on`."""

    def results(self) -> dict[Any, Any]:
        """Those that it keeps in memory, for `queues.result` in a child process."""
        return {}

    def save(self) -> Any:
        """What it keeps in memory, as a checkpoint begins."""
        return None

    def restore(self, saved: Any) -> None:  # noqa: B027
        """Go back to that, or with None to nothing. The rows are put back just after this.

        It is called at the end of every test, so it must be cheap where nothing has happened.
        """
