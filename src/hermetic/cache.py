"""The user's cache: where it is, and folders in it that several runs can share safely."""

import errno
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from hermetic.errors import HermeticError, disk_full

FORMAT = 1
KEPT_ENTRIES = 2
# Conda has room for 255 bytes of prefix in a program, and each installation's name takes some.
LONGEST_BINARIES_HOME = 230


def home() -> Path:
    given = os.environ.get("HERMETIC_CACHE_DIR")
    return Path(given).absolute() if given else platformdirs.user_cache_path("hermetic")


def binaries_home() -> Path:
    """In the cache, unless that path is too long for conda, or is in root's home.

    Under root, Postgres runs as `nobody`, who cannot look in there.
    """
    if os.environ.get("HERMETIC_CACHE_DIR"):
        chosen = (home() / "postgres").resolve()
        if len(os.fsencode(chosen)) <= LONGEST_BINARIES_HOME:
            return chosen
    usual = platformdirs.site_cache_path if os.geteuid() == 0 else platformdirs.user_cache_path
    return (usual("hermetic") / "postgres").resolve()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def project_folder(root: Path) -> Path:
    return home() / "projects" / digest(str(root))


def claim_project_folder(root: Path) -> Path:
    """Create the project's folder, with a link that tells a sweep when the project is gone."""
    folder = project_folder(root)
    with coded_errors(folder), suppress(FileExistsError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "root").symlink_to(root)
    return folder


def remove_project_folder(folder: Path) -> int:
    """Remove what no run is using, and return the number of templates that went."""
    removed = sum(Store(path).clear() for path in folder.glob("templates/*"))
    for name in ("kept", "replays"):
        shutil.rmtree(folder / name, ignore_errors=True)
    if not (folder / "root").exists() and not any(folder.glob("templates/*/entry-*")):
        shutil.rmtree(folder, ignore_errors=True)
    return removed


def sweep_deleted_projects() -> None:
    for folder in home().glob("projects/*"):
        with suppress(OSError, HermeticError):
            if (folder / "root").is_symlink() and not (folder / "root").exists():
                remove_project_folder(folder)


@contextmanager
def coded_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full(folder) from None
        raise HermeticError(
            "X_CACHE_UNUSABLE",
            f"the cache folder {folder} cannot be used: {error}",
            "set HERMETIC_CACHE_DIR to a folder that you can write to",
        ) from None


def lock(path: Path, mode: int) -> int | None:
    """Lock a folder until the returned descriptor closes. None if it is gone or (LOCK_NB) held."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, PermissionError):
        return None
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextmanager
def exclusively(folder: Path, *, wait: bool = True, mode: int = 0o700) -> Iterator[bool]:
    """Hold a folder against other processes. The kernel lets go if this one is killed."""
    with coded_errors(folder):
        folder.mkdir(mode=mode, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        held = True
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            held = False
        yield held
    finally:
        os.close(descriptor)


@dataclass
class Entry:
    """A complete entry of a store, safe from eviction until it is closed."""

    path: Path
    manifest: dict[str, Any]
    _descriptor: int

    @property
    def data(self) -> Path:
        return self.path / "data"

    def mark_used(self) -> None:
        with suppress(OSError):
            os.utime(self.path)

    def close(self) -> None:
        os.close(self._descriptor)


@dataclass(frozen=True)
class Store:
    """Folders that appear whole or not at all, of which the two most recently used are kept."""

    path: Path

    def entries(self) -> Iterator[Entry]:
        """Newest first. The caller closes each. Another format is a cache miss."""
        for path in self._by_age():
            if entry := self._open(path):
                yield entry

    def add(self, fill: Callable[[Path], dict[str, Any]]) -> Entry:
        """`fill` creates the folder it is given and returns the manifest.

        The caller holds `exclusively(self.path)`.
        """
        with coded_errors(self.path):
            self._evict(keep=KEPT_ENTRIES)
            draft = Path(tempfile.mkdtemp(prefix="draft-", dir=self.path))
            try:
                manifest = fill(draft / "data")
                (draft / "entry.json").write_text(json.dumps({"format": FORMAT, **manifest}))
                path = draft.rename(self.path / draft.name.replace("draft", "entry", 1))
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            entry = self._open(path)
            assert entry is not None
            self._evict(keep=KEPT_ENTRIES)
            return entry

    def discard(self, entry: Entry) -> None:
        """Make a damaged entry a miss for every later run, even while others hold it."""
        with coded_errors(self.path):
            (entry.path / "entry.json").unlink(missing_ok=True)
            os.utime(entry.path, (0, 0))

    def clear(self) -> int:
        with exclusively(self.path, wait=False) as held:
            return self._evict(keep=0) if held else 0

    def _by_age(self) -> list[Path]:
        ages = {}
        for path in self.path.glob("entry-*"):
            with suppress(FileNotFoundError):
                ages[path] = path.stat().st_mtime_ns
        return sorted(ages, key=ages.__getitem__, reverse=True)

    def _open(self, path: Path) -> Entry | None:
        descriptor = lock(path, fcntl.LOCK_SH)
        if descriptor is None:
            return None
        with suppress(OSError, ValueError):
            manifest = json.loads((path / "entry.json").read_bytes())
            if isinstance(manifest, dict) and manifest.get("format") == FORMAT:
                return Entry(path, manifest, descriptor)
        os.close(descriptor)
        return None

    def _evict(self, keep: int) -> int:
        removed = 0
        for path in self._by_age()[keep:]:
            descriptor = lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if descriptor is not None:
                path.rename(self.path / f"draft-{path.name}")
                os.close(descriptor)
                removed += 1
        for draft in self.path.glob("draft-*"):
            shutil.rmtree(draft, ignore_errors=True)
        return removed
