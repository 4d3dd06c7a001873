"""A worker that can be killed at a boundary, and is fenced from then on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from hermetic import crossings
from hermetic.database import observer

KILLED, ANSWER_LOST = "killed", "answer lost"

before_faults: list[Callable[[], None]] = []
"""Each raises if a framework's state would make a crash proof or a simulation meaningless."""
after_death: list[Callable[[], None]] = []
"""Called on a killed worker's thread, to forget what died with the process."""
before_exit: list[Callable[[], None]] = []
"""Called on a thread of ours that has run jobs, before it ends."""

_aside = ContextVar("aside", default=False)


class Killed(BaseException):
    """Unwinds a job whose worker is dead."""


class Forced(Exception):
    """What a step raises when a test has made it fail."""


class Point(NamedTuple):
    """A boundary in the code. A loop crosses the same one many times."""

    kind: str
    """ "commit", "request", "mail", "enqueue", "step write" or "acknowledgement"."""
    stack: observer.Stack

    @property
    def at(self) -> str | None:
        return "{}:{}".format(*self.stack[0]) if self.stack else None


class Worker(crossings.Watcher):
    """This one never fails. Crash proofs and simulations choose faults and pauses."""

    def __init__(self) -> None:
        self.dead = self.struck = False
        self.session: int | None = None
        """The Postgres backend that it last used."""

    def fault(self, point: Point) -> str | None:
        """Asked once at each crossing: KILLED, ANSWER_LOST or None."""
        return None

    def pause(self) -> None:
        """Others may run here."""

    def sending(self) -> None:
        """A statement of the app's is about to go."""

    def answered(self) -> None:
        """A statement is back, perhaps from waiting for a lock."""

    def library_wrote(self) -> None:
        """Whatever was committed since the last crossing is the queue's own."""

    def step(self) -> None:
        __tracebackhide__ = True
        if not (self.dead or _aside.get()):
            self.pause()
        if self.dead:
            raise Killed

    def crossed(self, kind: str, lost: Callable[[], Exception]) -> None:
        __tracebackhide__ = True
        if not _aside.get():
            self.strike(self.fault(_here(kind)), lost)

    def strike(self, fault: str | None, lost: Callable[[], Exception] | None) -> None:
        __tracebackhide__ = True
        self.struck |= bool(fault)
        if fault == ANSWER_LOST and lost:
            raise lost()
        if fault:
            self.dead = True
            raise Killed


def _here(kind: str) -> Point:
    """The test's own lines lie below those of the job, and are the same at every crossing."""
    outer = _outer.get()
    stack = observer.handed_over().origin
    return Point(kind, tuple(line for line in stack if line not in outer))


_outer: ContextVar[observer.Stack] = ContextVar("outer", default=())


def current() -> Worker | None:
    found = crossings.current.get()
    return found if isinstance(found, Worker) else None


def take_up(worker: Worker | None, *, midway: bool = False) -> None:
    """The calling thread or task now works for this worker. `midway`, it is within the job's code."""
    crossings.current.set(worker or crossings.NO_ONE)
    if worker and not (midway or _outer.get()):
        _outer.set(observer.handed_over().origin)


def is_aside() -> bool:
    return _aside.get()


def is_dead() -> bool:
    return bool((worker := current()) and worker.dead)


@contextmanager
def aside() -> Iterator[None]:
    """For the library's own statements. They are no boundary, and no loop of the app's."""
    token = _aside.set(True)
    try:
        with observer.own():
            yield
    finally:
        _aside.reset(token)
        if (worker := current()) and not _aside.get():
            worker.library_wrote()


@contextmanager
def boundary(kind: str, lost: Callable[[], Exception] | None = None) -> Iterator[None]:
    """For a write of the library's own: "acknowledgement", "step write" or "enqueue".

    A worker is killed before the first two and after an enqueue. A lost answer raises `lost()`
    after the write, or with no `lost` kills the worker there.
    """
    __tracebackhide__ = True
    worker = None if _aside.get() else current()
    fault = None
    if worker:
        worker.step()
        fault = worker.fault(_here(kind))
        if fault == KILLED and kind != "enqueue":
            worker.strike(fault, None)
    with aside():
        yield
    if worker:
        worker.strike(fault, lost)


def carrying(call: Callable[..., Any]) -> Callable[..., Any]:
    """`call`, such that on another thread it still works for the caller's worker."""
    variables: list[ContextVar[Any]] = [crossings.current, _aside, _outer]
    states = [variable.get() for variable in variables]

    def carried(*args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        tokens = [variable.set(state) for variable, state in zip(variables, states, strict=True)]
        try:
            return call(*args, **keywords)
        finally:
            for variable, token in zip(variables, tokens, strict=True):
                variable.reset(token)

    return carried
