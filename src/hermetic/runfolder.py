"""A folder through which a sandbox and its child processes talk."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermetic import cache
from hermetic.errors import disk_full

_PREFIX = "hermetic-sandbox-"
_CLAIMED = "claimed"


@contextmanager
def create(within: Path | None = None) -> Iterator[str]:
    """Those that killed runs left are removed first."""
    owner = os.getpid()
    try:
        for claimed in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_CLAIMED}"):
            if (unused := cache.lock(claimed.parent, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                shutil.rmtree(claimed.parent, ignore_errors=True)
                os.close(unused)
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=within))
        lock = cache.lock(folder, fcntl.LOCK_SH)
        (folder / _CLAIMED).write_bytes(b"1")
    except OSError:
        raise disk_full(within or "the folder for temporary files") from None
    try:
        yield str(folder)
    finally:
        if os.getpid() == owner:  # A forked child comes here too.
            shutil.rmtree(folder, ignore_errors=True)
        assert lock is not None
        os.close(lock)
