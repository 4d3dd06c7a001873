"""Copy a database that is in use, which CREATE DATABASE ... TEMPLATE cannot do."""

import subprocess
from typing import IO

from hermetic.errors import tail
from hermetic.postgres import environment, template
from hermetic.postgres.cluster import Traits
from hermetic.postgres.connection import ADMIN_SETTINGS, Connection
from hermetic.postgres.host import Host

LOCK_WAIT = "5s"


def dump(host: Host, file: IO[bytes]) -> None:
    program = host.binaries.program("pg_dump")
    command = [program, "-w", "--no-subscriptions", f"--lock-wait-timeout={LOCK_WAIT}"]
    _run(host, host.admin.name, command, stdin=subprocess.DEVNULL, stdout=file)


def load(host: Host, name: str, traits: Traits, file: IO[bytes]) -> None:
    """Create the database `name` from a dump."""
    host.cluster.create(name, traits, host.database.collation)
    if host.has_token:
        with Connection(host.admin.at(name)) as connection:
            template.furnish(connection, traits.owner, host.dial, 0)
    file.seek(0)
    command = [host.binaries.program("psql"), "-X", "-q", "-w", "-v", "ON_ERROR_STOP=1"]
    _run(host, name, command, stdin=file, stdout=subprocess.DEVNULL)


def _run(
    host: Host, name: str, command: list[str], *, stdin: IO[bytes] | int, stdout: IO[bytes] | int
) -> None:
    escaped = {key: to.replace(" ", "\\ ") for key, to in ADMIN_SETTINGS.items()}
    options = " ".join(f"-c {key}={to}" for key, to in escaped.items())
    variables = environment.for_client(host.admin.at(name), options)
    done = subprocess.run(
        command, env=variables, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, check=False
    )
    if done.returncode:
        said = tail(done.stderr.decode(errors="replace"), 10)
        raise host.failure("X_DB_RESET_FAILED", f"the database could not be copied:\n{said}")
