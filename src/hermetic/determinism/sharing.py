"""Create the file through which child processes follow a clock and a seed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermetic.determinism.shared import DIAL, SEED, SIZE, Shared
from hermetic.determinism.wallclock import real_ns
from hermetic.errors import disk_full

_PREFIX = "hermetic-sandbox-"
_A_DAY = 86_400


@contextmanager
def sharing(dial: int, seed: int) -> Iterator[Shared]:
    _sweep()
    try:
        descriptor, path = tempfile.mkstemp(prefix=f"{_PREFIX}{os.getpid()}-")
        os.write(descriptor, bytes(SIZE))  # A page first written through the map can raise SIGBUS.
    except OSError:
        raise disk_full("the folder for temporary files") from None
    try:
        state = Shared(path)
        state.cells[DIAL], state.cells[SEED] = dial, seed
        yield state
    finally:
        Path(path).unlink(missing_ok=True)
        os.close(descriptor)


def _sweep() -> None:
    """Remove those of killed runs. A child that has one mapped goes on reading it."""
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*-*"):
        with suppress(OSError, ValueError):
            try:
                os.kill(int(path.name.removeprefix(_PREFIX).partition("-")[0]), 0)
            except ProcessLookupError:
                # The number may be that of a live process in another container.
                if path.stat().st_mtime < real_ns() / 1e9 - _A_DAY:
                    path.unlink()
