"""Choose the Postgres programs to run: installed ones where they fit, else conda-forge's."""

import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hermetic import cache
from hermetic.config import POSTGRES_MAJORS
from hermetic.errors import HermeticError, disk_full

_USUAL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "Applications/Postgres.app/Contents/Versions/*/bin",
)
_PROGRAMS = ("postgres", "initdb", "psql", "pg_dump")
_COMPLETE = "hermetic-complete"


@dataclass(frozen=True)
class Binaries:
    folder: Path
    version: str

    @property
    def major(self) -> int:
        return int(re.split(r"\D", self.version)[0])

    @property
    def identity(self) -> str:
        """Changes with any reinstall that could make a cached data directory wrong."""
        size = (self.folder / "postgres").stat().st_size
        return f"{self.version} ({cache.digest(str(self.folder), size)})"

    def program(self, name: str) -> str:
        return str(self.folder / name)


def for_server(major: int | None, packages: tuple[str, ...]) -> Binaries:
    if not packages:
        for found in _installed():
            fits = found.major == major if major else found.major in POSTGRES_MAJORS
            if fits and server_can_reach(found.folder):
                return found
    return provisioned(major or POSTGRES_MAJORS[-1], packages)


def for_client(server_major: int) -> Binaries:
    """psql and pg_dump for another's server. A dump loads back only into its own version."""
    same = (found for found in _installed() if found.major == server_major)
    return next(same, None) or provisioned(server_major, ())


def server_account() -> tuple[int, int] | None:
    """The user and group to run the server as, if not our own: Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return None
    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        raise HermeticError(
            "X_TEST_DB_UNAVAILABLE",
            "Postgres refuses to run as root, and this machine has no user `nobody` to run it as",
            "useradd --system nobody",
        ) from None
    return nobody.pw_uid, nobody.pw_gid


def server_can_reach(folder: Path) -> bool:
    if os.geteuid() != 0:
        return True
    folder = folder.resolve()
    return all(step.stat().st_mode & 0o001 for step in (folder, *folder.parents))


def from_conda(name: str, specs: list[str], program: str) -> tuple[Path, str]:
    """The prefix that holds these packages, and the version of `program` there."""
    home = cache.binaries_home()
    prefix = home / name
    if not os.access(prefix / _COMPLETE, os.R_OK):
        umask = os.umask(0o022)
        try:
            with cache.exclusively(home, mode=0o755):
                if not os.access(prefix / _COMPLETE, os.R_OK):
                    _install(prefix, specs, program)
        finally:
            os.umask(umask)
    return prefix, (prefix / _COMPLETE).read_text()


def provisioned(major: int, packages: tuple[str, ...]) -> Binaries:
    name = f"{major}-{cache.digest(sorted(packages))}" if packages else str(major)
    prefix, version = from_conda(name, [f"postgresql {major}.*", *packages], "postgres")
    if not server_can_reach(prefix):
        raise HermeticError(
            "X_CACHE_UNUSABLE",
            f"under root, Postgres runs as `nobody`, who cannot reach {prefix}",
            "unset HERMETIC_CACHE_DIR, or set it to a folder that every user can enter",
        )
    return Binaries(prefix / "bin", version)


def _install(prefix: Path, specs: list[str], program: str) -> None:
    """Conda writes the prefix into its files, so install in place and mark it complete last."""
    if len(os.fsencode(prefix.parent)) > cache.LONGEST_BINARIES_HOME:
        raise HermeticError(
            "X_CACHE_UNUSABLE",
            f"conda cannot install into a path as long as {prefix}",
            "set HERMETIC_CACHE_DIR to a folder with a shorter path",
        )
    print(f"hermetic: installing {', '.join(specs)} from conda-forge", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    # In a process of its own: rattler starts threads that must not live on under the tests.
    command = [sys.executable, "-P", str(Path(__file__).with_name("conda.py")), str(prefix), *specs]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as installer:
        assert installer.stdout is not None
        said = installer.stdout.read().decode(errors="replace").strip()
        status = installer.wait()  # With its stdin still open: the end of that stops it.
    version = _version(prefix / "bin", program) if status == 0 else None
    if version is None:
        shutil.rmtree(prefix, ignore_errors=True)
        if "No space left" in said:
            raise disk_full(prefix.parent)
        raise HermeticError(
            "X_POSTGRES_PROVISION_FAILED",
            f"conda-forge's {', '.join(specs)} could not be installed:\n"
            + (said or f"its {program} does not run here"),
            "check `postgres`, `packages` and the network, or set TEST_DATABASE_URL",
        )
    with cache.coded_errors(prefix.parent):
        (prefix / "draft").write_text(version)
        (prefix / "draft").rename(prefix / _COMPLETE)


def _installed() -> list[Binaries]:
    """Newest first; among equals, the one that PATH leads to."""
    folders = dict.fromkeys(_candidates())
    complete = (f for f in folders if all(os.access(f / name, os.X_OK) for name in _PROGRAMS))
    found = [Binaries(folder, version) for folder in complete if (version := _version(folder))]
    return sorted(found, key=lambda binaries: binaries.major, reverse=True)


def _candidates() -> Iterator[Path]:
    prefixes = (os.environ.get("CONDA_PREFIX"), sys.prefix)
    folders = [*os.get_exec_path(), *(f"{prefix}/bin" for prefix in prefixes if prefix)]
    usual = [folder for pattern in _USUAL_PLACES for folder in _glob(pattern)]
    for folder in (*folders, *usual):
        program = Path(folder, "postgres")
        if os.access(program, os.X_OK):
            yield program.resolve().parent


def _glob(pattern: str) -> list[str]:
    import glob

    return glob.glob(f"/{pattern}")  # noqa: PTH207 (Path.glob raises on an unreadable folder)


def _version(folder: Path, program: str = "postgres") -> str | None:
    try:
        done = subprocess.run([folder / program, "--version"], capture_output=True, check=False)
    except OSError:
        return None
    found = re.search(rb"(?:\(PostgreSQL\) | v=)(\d+\S*)", done.stdout)
    return found[1].decode() if found else None
