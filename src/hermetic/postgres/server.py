"""One throwaway Postgres process, run through a keeper."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from hermetic import cache
from hermetic.children import Outside
from hermetic.errors import NO_SPACE, HermeticError, disk_full, tail
from hermetic.postgres import scratch
from hermetic.postgres.address import Address
from hermetic.postgres.binaries import Binaries, server_account

LOOPBACK = "127.0.0.1"
SUPERUSER = "postgres"  # Dumps say OWNER TO postgres.

INITDB_OPTIONS = (
    f"--username={SUPERUSER}",
    "--encoding=UTF8",
    "--locale=C",
    f"--lc-ctype={'en_US.UTF-8' if sys.platform == 'darwin' else 'C.UTF-8'}",
    "--text-search-config=english",
    "--auth=password",
    "--wal-segsize=1",
    "--no-sync",
    "--no-clean",  # Or a disk that it filled has room again by the time we look for the cause.
)
SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "restart_after_crash": "off",
    "autovacuum": "off",
    "jit": "off",
    "wal_level": "logical",
    # Old WAL is deleted, not kept for reuse, so a template holds next to none.
    "wal_recycle": "off",
    "wal_init_zero": "off",
    "min_wal_size": "2MB",
    "max_wal_size": "16MB",
    "max_slot_wal_keep_size": "256MB",
    "checkpoint_warning": "0",
    "checkpoint_completion_target": "0",
    "log_checkpoints": "off",
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "shared_buffers": "24MB",
    "max_connections": "100",
    # Inside the data directory, so that a killed server leaves nothing in /dev/shm.
    "dynamic_shared_memory_type": "mmap",
    "timezone": "UTC",
    "log_timezone": "UTC",
}


class Server:
    """Starts in the background. `wait` blocks until it takes connections."""

    def __init__(self, binaries: Binaries, source: cache.Entry | None) -> None:
        """Run a copy of a data directory that `save` stored, or else a new one."""
        self._binaries, self._source = binaries, source
        self._password: str = source.manifest["password"] if source else new_password()
        self._launch()

    def _launch(self) -> None:
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            port = probe.getsockname()[1]
        self.admin = Address(LOOPBACK, port, "postgres", SUPERUSER, self._password, private=True)
        extent = self._source.manifest["extent"] if self._source else [0, 0]
        self.folder, lock = scratch.create(size=extent[1])
        self.data = self.folder / "data"
        try:
            try:
                self._keeper = self._spawn_keeper(port, extent, lock)
            finally:
                os.close(lock)
        except BaseException as error:
            if isinstance(error, OSError):
                error = self.failure("X_TEST_DB_UNAVAILABLE", f"Postgres did not start: {error}")
            scratch.remove_if_unused(self.folder)
            raise error from None

    def _spawn_keeper(self, port: int, extent: list[int], lock: int) -> "subprocess.Popen[bytes]":
        account = server_account()
        postgres = [self._binaries.program("postgres"), "-D", str(self.data), "-p", str(port)]
        # Migrations and dumps lock every table at once, but each reset walks the whole lock table.
        migrated = self._source and "template" in self._source.manifest
        locks = max(64, extent[0] // 30) if migrated else 512
        postgres.append(f"--max_locks_per_transaction={locks}")
        plan = {
            "parent": os.getpid(),
            "account": account,
            "source": str(self._source.data) if self._source else None,
            "extent": extent,
            "initdb": None if self._source else self._initdb(account),
            "postgres": [*postgres, *(f"--{name}={to}" for name, to in SETTINGS.items())],
        }
        script = Path(__file__).with_name("keeper.py")
        inherited = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
        environment = {name: os.environ[name] for name in inherited if name in os.environ}
        # Unescaped, paths arrive as the same bytes though the keeper's locale is not ours.
        argument = json.dumps(plan, ensure_ascii=False)
        with scratch.log(self.folder).open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-I", "-S", str(script), argument],
                cwd=self.folder,
                env=Outside(environment, LC_ALL="C", TZ="UTC"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                pass_fds=[lock],
                start_new_session=True,
            )

    def _initdb(self, account: tuple[int, int] | None) -> list[str]:
        secret = self.folder / "password"
        secret.touch(mode=0o600)
        secret.write_text(self._password)
        try:
            if account:
                os.chown(secret, *account)
        except OSError as error:
            raise HermeticError(
                "X_TEST_DB_UNAVAILABLE",
                f"Postgres refuses to run as root, and root here cannot act as `nobody`: {error}",
                "run the tests as an ordinary user, or set TEST_DATABASE_URL",
            ) from None
        program = self._binaries.program("initdb")
        return [program, "-D", str(self.data), f"--pwfile={secret}", *INITDB_OPTIONS]

    @property
    def in_memory(self) -> bool:
        return self.folder.parent == scratch.MEMORY

    def wait(self) -> None:
        while (answer := self._answer()) != "ready":
            if "Address already in use" not in self._log():
                raise self.failure("X_TEST_DB_UNAVAILABLE", f"Postgres did not start: {answer}")
            self.close()  # Another process took the port between our probe and the server.
            self._launch()

    def save(
        self, store: cache.Store, manifest: dict[str, object], without: str | None = None
    ) -> cache.Entry:
        """Stop the server, and store its data directory, but for the folder `without`."""
        from hermetic.postgres.keeper import copy_tree

        self._tell(b"s")
        if (answer := self._answer()) != "stopped":
            raise self.failure("X_DB_SERVER_LOST", answer)
        if without:
            shutil.rmtree(self.data / without)

        def fill(target: Path) -> dict[str, object]:
            extent = copy_tree(str(self.data), str(target), None)
            return {**manifest, "extent": extent, "password": self._password}

        return store.add(fill)

    def supply(self, folder: str, twin: str) -> None:
        """Fill a folder that `save` left out, from the stored one that is the same."""
        from hermetic.postgres.keeper import copy_tree

        assert self._source is not None
        if not (self.data / folder).exists():
            try:
                copy_tree(str(self._source.data / twin), str(self.data / folder), server_account())
            except OSError as error:
                raise self.failure("X_DB_RESET_FAILED", f"the template is lost: {error}") from None

    def failure(self, code: str, cause: str) -> HermeticError:
        """The error for a server in trouble: a full disk if it is that, and else with its log."""
        log = self._log()
        if re.search(NO_SPACE, cause + log) or self._is_full():
            return disk_full(self.folder.parent)
        said = f"\nThe server's log ends:\n{tail(log, 8)}" if log.strip() else ""
        fix = "hermetic doctor"
        if code != "X_DB_RESET_FAILED":
            fix += "  # if the server was killed for memory, use fewer workers"
        return HermeticError(code, cause + said, fix)

    def close(self) -> None:
        assert self._keeper.stdin is not None
        assert self._keeper.stdout is not None
        self._tell(b"q")  # Closing is not enough if a forked child holds it too.
        self._keeper.stdin.close()
        self._keeper.stdout.close()
        for database in reversed([*self.data.glob("base/*")]):  # It starts from the other end.
            shutil.rmtree(database, ignore_errors=True)
        if self._keeper.wait():
            scratch.remove_if_unused(self.folder)

    def _tell(self, order: bytes) -> None:
        assert self._keeper.stdin is not None
        with suppress(BrokenPipeError, ValueError):
            self._keeper.stdin.write(order)

    def _answer(self) -> str:
        assert self._keeper.stdout is not None
        return (
            self._keeper.stdout.readline().decode(errors="replace").strip()
            or "its keeper was killed"
        )

    def _is_full(self) -> bool:
        space = os.statvfs(self.folder.parent)
        return space.f_bavail * space.f_frsize < 1 << 20

    def _log(self) -> str:
        try:
            return scratch.log(self.folder).read_text(errors="replace")
        except FileNotFoundError:
            return ""


def new_password() -> str:
    return secrets.token_hex(16)
