"""Folders for running servers: in memory where there is room, and swept once their run is dead."""

import errno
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
# Postgres cuts paths off at 1,024 bytes, and needs some of those for its own files.
_LONGEST_BASE = 800


class NoFolder(HermeticError):
    """There is nowhere to run a server, whatever its files are."""


def create(size: int) -> tuple[Path, int]:
    """A new folder for a server of about `size` bytes, and the lock that says it is in use."""
    problems = []
    for base in _bases():
        try:
            if (problem := _unfit(base, size)) is None:
                return _claim(base)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise disk_full(base) from None
            problem = error.strerror
        problems.append(f"{base}: {problem}")
    raise NoFolder(
        "X_TEST_DB_UNAVAILABLE",
        "\n".join(("no folder can hold the server's files:", *problems)),
        "set HERMETIC_SCRATCH_DIR to a writable folder (under root, one that every user can enter)",
    )


def _unfit(base: Path, size: int) -> str | None:
    if len(os.fsencode(base)) > _LONGEST_BASE:
        return "the path is too long for Postgres"
    if not server_can_reach(base):
        return "under root, Postgres runs as `nobody`, who cannot enter it"
    if base == MEMORY and shutil.disk_usage(base).free < 2 * size + HEADROOM:
        return "it has too little room"
    return None


def _claim(base: Path) -> tuple[Path, int]:
    while True:  # Until it is locked, another run's sweep may take the folder for a leftover.
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=base))
        descriptor = cache.lock(folder, fcntl.LOCK_EX)
        if descriptor is None:
            continue
        try:
            log(folder).touch(mode=0o600)
        except OSError as error:
            os.close(descriptor)
            if error.errno != errno.ENOENT:
                raise
        else:
            if os.geteuid() == 0:
                folder.chmod(0o711)
            return folder, descriptor


def log(folder: Path) -> Path:
    return folder / _MARK


def sweep() -> int:
    """Remove what is left of runs whose keeper was killed too."""
    return sum(remove_if_unused(folder) for folder in _folders())


def any_running() -> bool:
    """Whether a server's folder is left after a sweep."""
    return any(os.path.exists(log(folder)) for folder in _folders())  # noqa: PTH110 (never raises)


def _folders() -> list[Path]:
    folders: list[Path] = []
    for base in _bases():
        with suppress(OSError):
            folders += base.glob(f"{_PREFIX}*")
    return folders


def _bases() -> list[Path]:
    if given := os.environ.get("HERMETIC_SCRATCH_DIR"):
        return [Path(given).absolute()]
    return list(dict.fromkeys((MEMORY, Path(tempfile.gettempdir()), Path("/tmp"))))


def remove_if_unused(folder: Path) -> bool:
    """Only a folder of this user's that holds our log, or nothing yet."""
    with suppress(OSError):
        if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
            return False
        descriptor = cache.lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if descriptor is None:
            return False
        try:
            if not log(folder).exists():
                folder.rmdir()
                return False
            from hermetic.postgres import keeper

            _stop_orphan(folder)
            keeper.remove(str(folder))
            return True
        finally:
            os.close(descriptor)
    return False


def _stop_orphan(folder: Path) -> None:
    """Only Linux ends a server with its keeper. The pid may be reused, so check what it runs."""
    import subprocess

    with suppress(OSError, ValueError):
        pid = int((folder / "data/postmaster.pid").read_text().partition("\n")[0])
        listing = ["ps", "-ww", "-o", "command=", "-p", str(pid)]
        if os.fsencode(folder) in subprocess.run(listing, capture_output=True, check=False).stdout:
            os.kill(pid, signal.SIGQUIT)
            time.sleep(0.1)
