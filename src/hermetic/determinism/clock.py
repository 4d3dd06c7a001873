"""The sandbox's clock: every living scope's moves, applied from the widest scope inward."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from hermetic import instants
from hermetic.determinism.shared import FROZEN, MODES, REAL, TICKING, dial, reading_ns
from hermetic.determinism.wallclock import real_ns
from hermetic.errors import HermeticError
from hermetic.scope import Scope


@dataclass
class Move:
    """A change of mode, a jump to an instant, or a step forward. Times are in microseconds."""

    rank: int
    """The width of whatever made it. Narrower scopes see it, and wider ones do not."""
    mode: int | None = None
    to: int | None = None
    by: int = 0
    made_at: int = field(default_factory=lambda: real_ns() // 1000)

    def applied(self, before: int, start: int) -> int:
        mode = before & 3 if self.mode is None else self.mode
        if mode == REAL:
            return REAL
        instant = self.to
        if instant is None:
            instant = start if before == REAL else reading_ns(before, self.made_at * 1000) // 1000
        return dial(mode, instant + self.by - (self.made_at if mode == TICKING else 0))


class Timeline:
    def __init__(self, mode: str, start: int, scope: Scope, show: Callable[[int], None]) -> None:
        """`show` is given each new dial."""
        self._start, self._scope, self._show = start, scope, show
        self.dial = self._base = Move(0, MODES.index(mode), start).applied(REAL, start)
        self.declared: Sequence[Move] = ()
        """Those of markers, which come before the moves of fixtures of the same width."""
        self.stood_at: set[int] = set()
        """The instants at which the current test has been frozen."""
        self.on_forward: list[Callable[[int], None]] = []
        """Each is told how far a test or fixture has moved the clock on."""
        self._moves: dict[Scope, list[Move]] = {}
        self._lock = threading.RLock()

    def turn_to(self, scope: Scope) -> None:
        """Set `dial` for this scope. The caller shows it."""
        self._scope, self.dial = scope, self._base
        if self._moves or self.declared:
            moves = [*self.declared, *(move for made in self._moves.values() for move in made)]
            for move in sorted(moves, key=lambda move: -move.rank):
                if move.rank >= scope.rank:
                    self.dial = move.applied(self.dial, self._start)
        if self.dial & 3 == FROZEN:
            self.stood_at.add(self.dial >> 2)

    def forget(self, scope: Scope) -> None:
        self._moves.pop(scope, None)

    @contextmanager
    def really(self) -> Iterator[None]:
        """Real time, for as long as the block lasts."""
        self._moves[real := Scope("real time", "block")] = [Move(self._scope.rank, REAL)]
        try:
            self._refresh()
            yield
        finally:
            self.forget(real)
            self._refresh()

    def _refresh(self) -> None:
        self.turn_to(self._scope)
        self._show(self.dial)

    def now(self) -> int:
        return reading_ns(self.dial, real_ns()) // 1000

    def move(self, *, to: int | None = None, by: int = 0) -> None:
        __tracebackhide__ = True
        with self._lock:
            if self.dial == REAL:
                fix = 'mark the test @pytest.mark.clock("frozen") or ("ticking")'
                raise HermeticError("X_CLOCK_INVALID", "the real clock cannot be moved", fix)
            instants.within_range((before := self.now()) + by)
            moves = self._moves.setdefault(self._scope, [])
            if to is not None or not moves:
                moves[:] = [Move(self._scope.rank, to=to)]
            moves[-1].by += by
            self._refresh()
            for listener in self.on_forward if (gone := self.now() - before) > 0 else ():
                listener(gone)


class Clock:
    """The `clock` fixture's object. A move lasts as long as the test or fixture that made it."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def __repr__(self) -> str:
        return f"<Clock {self.mode} at {self.now().isoformat()}>"

    @property
    def mode(self) -> str:
        """One of "frozen", "ticking" and "real"."""
        return MODES[self._timeline.dial & 3]

    def now(self) -> datetime:
        """In UTC."""
        return instants.as_datetime(self._timeline.now())

    def advance(self, duration: str | timedelta) -> datetime:
        """Move forward by "3d", "1h30m" or a timedelta, and return the new instant."""
        __tracebackhide__ = True
        self._timeline.move(by=instants.duration(duration))
        return self.now()

    def set(self, instant: str | datetime) -> datetime:
        """Go to an instant that has a time zone, earlier or later, and return it in UTC."""
        __tracebackhide__ = True
        self._timeline.move(to=instants.instant(instant))
        return self.now()
