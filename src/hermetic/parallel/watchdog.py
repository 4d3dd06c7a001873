"""A process that times one pytest's tests, through memory that the two share.

A timer's signal would collide with an app's own alarms, and a thread cannot act while native code
holds the interpreter. This file runs as a script, and imports hermetic only once a test is late.
"""

import mmap
import os
import signal
import sys
import time
from io import FileIO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermetic.errors import HermeticError

INTERRUPT = signal.SIGURG  # Ignored by default, so harmless to a process that drops our handler.
DUMP = signal.SIGVTALRM
SIZE = 4096
NAME = 128
"""Where the test's name starts. Before it are these cells, and after SIZE the settings."""
TURN, RUNNING, PID, SECONDS, PACED, NAME_LENGTH, LATE, NOTED, STOP, PACE = range(10)
_TICK = 0.05
_LONGEST_TICK = 0.5  # A longer one means that we were suspended, and the test with us.
_GRACE = 10.0
_CANCEL = """
select pg_cancel_backend(pid) from pg_stat_activity
where datname = current_database() and state = 'active' and backend_type = 'client backend'
  and pid <> pg_backend_pid()
"""


class Board:
    """Each timed stretch is a turn. LATE, NOTED and STOP hold the turn that they are true of."""

    def __init__(self, file: int, dump: int) -> None:
        self.memory = mmap.mmap(file, 0)
        self._dump = FileIO(dump, "r+", closefd=False)  # pyfakefs would not know the descriptor.
        self.cells = memoryview(self.memory)[:NAME].cast("d")

    @property
    def name(self) -> str:
        """Of what is being timed."""
        return self.memory[NAME : NAME + int(self.cells[NAME_LENGTH])].decode(errors="replace")

    @name.setter
    def name(self, name: str) -> None:
        text = name.encode(errors="replace")[: SIZE - NAME]
        self.memory[NAME : NAME + len(text)] = text
        self.cells[NAME_LENGTH] = len(text)

    def dumped_line(self) -> str | None:
        """The user's innermost line in the stack that DUMP has written, once."""
        import re

        from hermetic import callsite

        self._dump.seek(0)
        dump = self._dump.readall().decode("unicode_escape", "replace")
        self.clear_dump()
        frames = re.findall(r'^  File "(.*)", line (\d+)', dump, re.M)
        return next((f"{file}:{n}" for file, n in frames if not callsite.is_library(file)), None)

    def clear_dump(self) -> None:
        self._dump.truncate(self._dump.seek(0))

    def error(self, at: str | None, more: str = "") -> "HermeticError":
        from hermetic.errors import HermeticError

        cells, name = self.cells, self.name
        paced = f" times this machine's pace of {cells[PACE]:g}" if cells[PACE] > 1 else ""
        return HermeticError(
            "X_TEST_TIMEOUT",
            f"{name} outlasted its deadline of {cells[SECONDS]:g} s{paced}{more}",
            "mend what it waits for, or if it is only slow, "
            f"add @pytest.mark.deadline({max(10, round(cells[SECONDS] * 4))})",
            at=at or name,
        )


class Watchdog:
    def __init__(self, board: Board, stderr: int, parent: int) -> None:
        self._board, self._cells, self._stderr = board, board.cells, stderr
        self._parent = parent  # Told, not asked: it may have died before we started.
        self._loaded: dict[str, Any] = {}

    def run(self) -> None:
        cells = self._cells
        turn, spent, pace = 0.0, 0.0, 0.0
        while os.getppid() == self._parent:
            slept = _sleep()
            if cells[TURN] != turn:
                turn, spent, pace = cells[TURN], 0.0, 0.0
            elif cells[RUNNING]:
                spent += slept
                if spent > cells[SECONDS] * (pace or 1):
                    # Probed again at each expiry, since the load may have risen meanwhile.
                    pace = max(pace, self._pace() if cells[PACED] else 1)
                    if spent > cells[SECONDS] * pace:
                        cells[PACE] = pace
                        self._stop(turn)

    def _stop(self, turn: float) -> None:
        """Gently first: a query that is cancelled leaves its driver fit for the next test."""
        cells = self._cells
        self._board.clear_dump()
        cells[LATE] = turn
        self._signal(turn, INTERRUPT)
        if not self._lasts(turn, 2 * _TICK):
            return
        if cells[NOTED] != turn:
            self._signal(turn, DUMP)
        pace = self._pace()
        for attempt in range(int(_GRACE)):
            if self._cancel_queries(turn) and not attempt and not self._lasts(turn, pace / 4):
                return
            cells[STOP] = turn
            self._signal(turn, INTERRUPT)
            if not self._lasts(turn, pace * min(1, max(0.1, cells[SECONDS]))):
                return
        self._kill(turn)

    def _lasts(self, turn: float, seconds: float) -> bool:
        while self._is_running(turn) and seconds > 0:
            seconds -= _sleep()
        return self._is_running(turn)

    def _is_running(self, turn: float) -> bool:
        cells = self._cells
        return cells[TURN] == turn and bool(cells[RUNNING]) and os.getppid() == self._parent

    def _signal(self, turn: float, number: int) -> None:
        try:
            if self._is_running(turn):
                os.kill(int(self._cells[PID]), number)
        except ProcessLookupError:  # The test ran in a fork, which has died.
            self._cells[RUNNING] = 0

    def _settings(self) -> "dict[str, Any]":
        """Also makes hermetic importable."""
        if not self._loaded:
            import json

            self._loaded = json.loads(self._board.memory[SIZE:])
            sys.path += self._loaded["path"]
        return self._loaded

    def _pace(self) -> float:
        self._settings()
        from hermetic.parallel import pace

        return pace.factor()

    def _cancel_queries(self, turn: float) -> bool:
        """libpq waits where no handler can run. These databases are this pytest's own clones."""
        cancelled = False
        for fields in self._settings()["databases"]:
            from contextlib import closing, suppress

            from hermetic.postgres.address import Address
            from hermetic.postgres.connection import Connection, ConnectionLost, Rejected

            with suppress(ConnectionLost, Rejected), closing(Connection(Address(**fields))) as to:
                cancelled |= self._is_running(turn) and bool(to.rows(_CANCEL))
        return cancelled

    def _kill(self, turn: float) -> None:
        import json
        from pathlib import Path

        self._signal(turn, DUMP)
        if not self._lasts(turn, 4 * _TICK):
            return
        more = ", and could not be interrupted, so its process was killed"
        error = self._board.error(self._board.dumped_line(), more)
        try:
            os.write(self._stderr, f"\n{error}\n".encode(errors="replace"))
            if report := self._settings()["report"]:
                Path(report).write_text(json.dumps({"findings": [error.finding()]}))
        finally:
            self._signal(turn, signal.SIGKILL)


def _sleep() -> float:
    started = time.monotonic()
    time.sleep(_TICK)
    return min(_LONGEST_TICK, time.monotonic() - started)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _file, _dump, _stderr, _parent = map(int, sys.argv[1:])
    Watchdog(Board(_file, _dump), _stderr, _parent).run()
