"""What a store of spending or of rate limits must do: `suite.against(mine=lambda: Subject(...))`."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import pytest

from hermetic import SharedExamples
from hermetic.conformance import races

suite = SharedExamples("a budget store")
TAKERS = 24


@dataclass(frozen=True)
class Subject:
    """Each function may be async. Keys are text, and amounts are whole numbers."""

    take: Callable[[str, int, int], Any]
    """Of a key, an amount and a limit: spends the amount if all of it fits, and says if it did."""
    spent: Callable[[str], Any]
    """0 for a key that is new."""
    add: Callable[[str, int], Any] | None = None
    """Changes what is spent, whatever the limit. A negative amount is a refund."""
    reset: Callable[[str], Any] | None = None
    weighted: bool = True
    """False if every take costs 1."""
    _loop: asyncio.AbstractEventLoop | None = field(
        default_factory=asyncio._get_running_loop, init=False, repr=False
    )
    """That of the async function which made it, to which its clients may be tied."""


class _Store:
    def __init__(self, subject: Subject, loop: asyncio.AbstractEventLoop) -> None:
        self._subject, self._loop = subject, loop
        self.key = uuid4().hex
        self._is_async = False

    def done(self, result: Any) -> Any:
        __tracebackhide__ = True
        return self._loop.run_until_complete(result) if inspect.isawaitable(result) else result

    def take(self, amount: int, limit: int, key: str = "") -> bool:
        __tracebackhide__ = True
        result = self._subject.take(key or self.key, amount, limit)
        self._is_async = inspect.isawaitable(result)
        return bool(self.done(result))

    def spend(self, count: int, limit: int, key: str = "") -> None:
        __tracebackhide__ = True
        for number in range(1, count + 1):
            assert self.take(1, limit, key), f"take {number} was refused, with a limit of {limit}"

    def expect(self, wanted: int, when: str, key: str = "") -> None:
        __tracebackhide__ = True
        spent = self.done(self._subject.spent(key or self.key))
        assert spent == wanted, f"{spent!r} is spent {when}, and not {wanted}"

    def race(self, limit: int, left: int, hold: str | None) -> None:
        __tracebackhide__ = True
        self.spend(1, limit, f"{self.key}-first")  # Its lazy set-up is no part of the race.
        self.spend(limit - left, limit)

        def take() -> Awaitable[Any] | Any:
            return self._subject.take(self.key, 1, limit)

        with races.holding(hold) if hold else nullcontext():
            run = races.in_tasks if self._is_async else races.in_threads
            granted = sum(map(bool, self.done(run(take, TAKERS))))
        said = f"{granted} of {TAKERS} takes at once were granted, with {left} left"
        assert granted <= left, f"{said}: check and spend in one statement, script or lock"
        assert granted == left, f"{said}: a take that fits must wait or try again"
        self.expect(limit, f"after {left} of {TAKERS} takes at once were granted")


@contextmanager
def _opened(subject: Subject) -> Iterator[_Store]:
    __tracebackhide__ = True
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        yield _Store(subject, subject._loop or runner.get_loop())


@suite.example
def test_takes_are_granted_up_to_the_limit(subject: Subject) -> None:
    with _opened(subject) as store:
        store.expect(0, "of a new key")
        store.spend(3, 3)
        assert not store.take(1, 3), "take 4 was granted, with a limit of 3"


@suite.example
def test_a_refusal_costs_nothing(subject: Subject) -> None:
    with _opened(subject) as store:
        store.spend(2, 2)
        store.take(1, 2)
        store.expect(2, "after two takes and a refusal")


@suite.example
def test_an_amount_is_taken_whole_or_not_at_all(subject: Subject) -> None:
    if not subject.weighted:
        pytest.skip("every take costs 1")
    with _opened(subject) as store:
        assert not store.take(11, 10), "11 was granted of a new key, with a limit of 10"
        assert store.take(7, 10), "7 of 10 was refused after a refusal"
        assert not store.take(4, 10), "4 was granted with 3 left"
        store.expect(7, "after 7 was granted and 4 refused")
        assert store.take(3, 10), "3 was refused with 3 left"


@suite.example
def test_each_key_has_a_budget_of_its_own(subject: Subject) -> None:
    with _opened(subject) as store:
        store.spend(1, 1)
        store.expect(0, "of one key after a take from another", f"{store.key}-other")
        store.spend(1, 1, f"{store.key}-other")


@suite.example
@pytest.mark.parametrize(
    ("limit", "left", "hold"),
    [(1, 1, "writes"), (2, 1, "writes"), (2, 1, "updates"), (10, 10, None)],
    ids=["a_new_key", "the_last_one", "the_last_one_of_a_locked_row", "ten"],
)
def test_takes_at_once_never_overspend(
    subject: Subject, limit: int, left: int, hold: str | None
) -> None:
    with _opened(subject) as store:
        store.race(limit, left, hold)


@suite.example
def test_a_negative_add_gives_back(subject: Subject) -> None:
    if subject.add is None:
        pytest.skip("the store has no `add`")
    with _opened(subject) as store:
        store.done(subject.add(store.key, 3))
        store.expect(3, "after 3 was added to a new key")
        store.done(subject.add(store.key, -2))
        store.expect(1, "after 3 was added, and then -2")
        store.spend(2, 3)
        assert not store.take(1, 3), "more was granted than was given back"


@suite.example
def test_a_reset_clears_one_key(subject: Subject) -> None:
    if subject.reset is None:
        pytest.skip("the store has no `reset`")
    with _opened(subject) as store:
        longer = f"{store.key}-other"
        for key in (store.key, longer):
            store.spend(2, 2, key)
        store.done(subject.reset(store.key))
        store.expect(0, "after a reset")
        store.expect(2, "of a key that only starts like the one that was reset", longer)
        store.spend(2, 2)
