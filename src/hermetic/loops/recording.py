"""Every statement that the app sends during a block."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from hermetic.database import observer, taps
from hermetic.loops import shapes


@dataclass(frozen=True)
class Sent:
    """`sql` and `params` are as the driver got them, with no masking: redact before printing."""

    sql: str = field(repr=False)
    params: Any = field(repr=False)
    """Of an executemany, the first set, or None if the sets came from an iterator."""
    driver: str
    """psycopg and psycopg2 mark a parameter with %s or %(name)s, asyncpg and pg8000 with $1."""
    shape: str
    at: str | None
    excused: bool
    """It is set-up, or within expected_query_loop."""
    may_scan: bool = False
    """It is within expected_seq_scan."""
    stack: observer.Stack = field(default=(), repr=False)


class Recording:
    def __init__(self) -> None:
        self.seen: list[observer.Seen] = []

    def __iter__(self) -> Iterator[Sent]:
        for sql, stack, _, excused, params, driver, may_scan in self.seen[:]:
            at = "{}:{}".format(*stack[0]) if stack else None
            yield Sent(
                shapes.text(sql), params, driver, shapes.shape(sql), at, excused, may_scan, stack
            )

    def __len__(self) -> int:
        return len(self.seen)

    def stop(self) -> None:
        observer.everywhere[:] = [each for each in observer.everywhere if each is not self.seen]


@contextmanager
def recording() -> Iterator[Recording]:
    """Hears every thread and task of this process, but not hermetic's own SQL. Blocks may nest."""
    taps.install()
    made = Recording()
    observer.everywhere.append(made.seen)
    try:
        yield made
    finally:
        made.stop()
