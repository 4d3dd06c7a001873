"""The clock and the seed, in a few bytes that a sandbox shares with its child processes.

Children import this at start-up, so it imports little.
"""

import fcntl
import mmap
import os

# A dial is the whole state of a clock in one number, so that it changes at a stroke: its mode in
# the last two bits, and before them microseconds since 1970 (frozen) or ahead of real (ticking).
MODES = ("real", "frozen", "ticking")
REAL, FROZEN, TICKING = range(3)

# DRIVEN: the test names `jobs`. RELAYED: a child has enqueued one that has not been collected.
DIAL, SEED, CHILDREN, DRIVEN, RELAYED = range(5)
SIZE = 5 * 8


def dial(mode: int, micros: int) -> int:
    return micros << 2 | mode


def reading_ns(dial: int, real_ns: int) -> int:
    return (dial >> 2) * 1000 + (0 if dial & 3 == FROZEN else real_ns)


class Shared:
    def __init__(self, folder: str) -> None:
        self.folder, self.path = folder, f"{folder}/state"
        with open(self.path, "r+b") as file:  # noqa: PTH123
            self.cells = memoryview(mmap.mmap(file.fileno(), SIZE)).cast("q")

    @classmethod
    def create(cls, folder: str, dial: int, seed: int) -> "Shared":
        with open(f"{folder}/state", "wb") as file:  # noqa: PTH123
            file.write(
                bytes(SIZE)
            )  # A page that is first written through the map can raise SIGBUS.
        state = cls(folder)
        state.cells[DIAL], state.cells[SEED] = dial, seed
        return state

    def count_child(self) -> int:
        """A number that no other child of the current scope gets."""
        try:
            with open(self.path, "rb") as file:  # noqa: PTH123
                fcntl.flock(file, fcntl.LOCK_EX)
                self.cells[CHILDREN] += 1
                return self.cells[CHILDREN]
        except FileNotFoundError:  # The run is over.
            return os.getpid()
