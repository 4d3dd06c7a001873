"""Hold a job to its queue's time limits. Only its sleeps count, so the outcome is the same on any machine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hermetic.determinism import wallclock

Limit = tuple[float | None, Callable[[], BaseException]]
"""Seconds, where None, 0 and -1 are no limit, and what to raise."""


@contextmanager
def enforced(*limits: Limit) -> Iterator[None]:
    """A `time.sleep` that would pass a limit raises at once, with the clock moved to that limit."""
    ahead = [(seconds, error) for seconds, error in limits if seconds and seconds > 0]
    ahead.sort(key=lambda limit: limit[0])
    slept = 0.0

    def sleeping(seconds: float, pass_time: Callable[[float], None]) -> None:
        __tracebackhide__ = True
        nonlocal slept
        if ahead and slept + seconds > ahead[0][0]:
            limit, error = ahead.pop(0)
            pass_time(limit - slept)
            slept = limit
            raise error()
        slept += seconds

    token = wallclock.before_sleep.set(sleeping)
    try:
        yield
    finally:
        wallclock.before_sleep.reset(token)
