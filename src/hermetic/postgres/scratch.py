"""Folders for running servers: in memory where there is room, and swept once their run is dead."""

import fcntl
import os
import shutil
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from hermetic import cache
from hermetic.errors import HermeticError, disk_full
from hermetic.postgres.binaries import server_can_reach

MEMORY = Path("/dev/shm")
HEADROOM = 512 << 20
_PREFIX = "hermetic-server-"
_MARK = "hermetic.log"


def create(size: int) -> tuple[Path, int]:
    """A new folder for a server of about `size` bytes, and the lock that says it is in use."""
    for base in _bases():
        if not os.access(base, os.W_OK) or not server_can_reach(base):
            continue
        if base == MEMORY and shutil.disk_usage(base).free < 2 * size + HEADROOM:
            continue
        try:
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=base))
            descriptor = cache.lock(folder, fcntl.LOCK_EX)
            assert descriptor is not None
            log(folder).touch(mode=0o600)
        except OSError:
            raise disk_full(base) from None
        if os.geteuid() == 0:
            folder.chmod(0o711)
        return folder, descriptor
    raise HermeticError(
        "X_TEST_DB_UNAVAILABLE",
        f"no folder can hold the server's files; tried {', '.join(map(str, _bases()))}",
        "set HERMETIC_SCRATCH_DIR to a writable folder (under root, one that every user can enter)",
    )


def log(folder: Path) -> Path:
    return folder / _MARK


def sweep() -> int:
    """Remove what is left of runs whose keeper was killed too."""
    removed = 0
    for base in _bases():
        for folder in base.glob(f"{_PREFIX}*"):
            # The log appears only after the lock is taken, so a folder being set up is left alone.
            with suppress(OSError):
                ours = not folder.is_symlink() and folder.stat().st_uid == os.geteuid()
                if ours and log(folder).exists():
                    removed += _remove_if_unlocked(folder)
    return removed


def any_running() -> bool:
    """Whether a server's folder is left after a sweep."""
    return any(log(folder).exists() for base in _bases() for folder in base.glob(f"{_PREFIX}*"))


def _bases() -> list[Path]:
    if given := os.environ.get("HERMETIC_SCRATCH_DIR"):
        return [Path(given).absolute()]
    return list(dict.fromkeys((MEMORY, Path(tempfile.gettempdir()), Path("/tmp"))))


def _remove_if_unlocked(folder: Path) -> bool:
    descriptor = cache.lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    if descriptor is None:
        return False
    try:
        _stop_orphan(folder)
        shutil.rmtree(folder, ignore_errors=True)
    finally:
        os.close(descriptor)
    return True


def _stop_orphan(folder: Path) -> None:
    """Only Linux ends a server with its keeper. The pid may be reused, so check what it runs."""
    import subprocess

    with suppress(OSError, ValueError):
        pid = int((folder / "data/postmaster.pid").read_text().partition("\n")[0])
        listing = ["ps", "-ww", "-o", "command=", "-p", str(pid)]
        if os.fsencode(folder) in subprocess.run(listing, capture_output=True, check=False).stdout:
            os.kill(pid, signal.SIGQUIT)
            time.sleep(0.1)
