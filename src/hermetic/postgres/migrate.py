"""Run a project's migrations against the database that will become its template."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hermetic import children, layout
from hermetic.config import Migration
from hermetic.determinism.shared import DIAL, REAL, Shared
from hermetic.determinism.wallclock import real_ns
from hermetic.errors import HermeticError, tail
from hermetic.postgres import environment, guard
from hermetic.postgres.address import Address
from hermetic.postgres.binaries import Binaries
from hermetic.postgres.connection import literal
from hermetic.postgres.recipe import Recipe, read

_SCRIPTS = {"django": "django.migrate", "metadata": "sqlalchemy.create_all"}
_CONNECT = re.compile(rb"(?:^|;)[ \t]*\\c(?:onnect)?[ \t]+[^\s-]", re.M)
_CODED = re.compile(r"^(X_[A-Z_]+): (.*)\n  fix: (.*)\n\Z", re.M)
# After "=", the token is only a command showing its environment.
_REFUSAL = re.compile(rf"^.*(?:X_DB_FOREIGN|(?<!=){re.escape(children.TOKEN)}).*", re.M)


def run(
    recipe: Recipe,
    address: Address,
    client: Callable[[], Binaries],
    state: Shared,
    *,
    token: bool,
    folder: Path | None,
) -> dict[str, Any]:
    """Migrate, and return the manifest of what the result depends on."""
    migrate, started, reads = recipe.database.migrate, real_ns(), b""
    if migrate is None:
        return recipe.manifest(reads, started)
    at = None if state.cells[DIAL] == REAL else state.cells[DIAL] >> 2
    with ExitStack() as stack:
        if token and migrate.kind in ("sql", "command"):  # Python's drivers rewrite by themselves.
            from hermetic.postgres import rewriter

            address = stack.enter_context(rewriter.in_front_of(address, at))
        if migrate.kind == "sql":
            _psql(recipe, address, client())
        else:
            reads = _command(recipe, migrate, address, client, state, token=token, folder=folder)
    return recipe.manifest(reads, started)


def _command(
    recipe: Recipe,
    migrate: Migration,
    address: Address,
    client: Callable[[], Binaries],
    state: Shared,
    *,
    token: bool,
    folder: Path | None,
) -> bytes:
    """Returns the log of what it read."""
    command: str | list[str] = migrate.source[0] if migrate.source else ""
    if migrate.kind == "alembic":
        chosen = ["--config", *migrate.source] if migrate.source else []
        command = [sys.executable, "-m", "alembic", *chosen, "upgrade", "heads"]
    elif migrate.kind in _SCRIPTS:
        target = recipe.database.name if migrate.kind == "django" else ",".join(migrate.source)
        script = f"hermetic.integrations.{_SCRIPTS[migrate.kind]}"
        command = [sys.executable, "-P", "-m", script, target, *layout.import_paths(recipe.root)]
    addresses = {recipe.database.name: address}
    variables = environment.applied(
        environment.overrides(recipe.config, addresses, address, token=token)
    )
    # A command finds this environment's scripts though it is not activated, and psql regardless.
    path = [sysconfig.get_path("scripts"), *os.get_exec_path(variables)]
    if address.private:
        path.append(str(client().folder))
    with tempfile.NamedTemporaryFile(prefix="hermetic-reads-", dir=folder) as reads:
        variables |= {
            "PATH": os.pathsep.join(path),
            children.SANDBOX: state.folder,
            "HERMETIC_READS": reads.name,
            # Bytecode is checked by whole seconds and size, and so can hide a quick edit.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        execute(
            command, recipe.root, variables, migrate.source[0] if migrate.source else migrate.kind
        )
        return reads.read()


def _psql(recipe: Recipe, address: Address, binaries: Binaries) -> None:
    for path in recipe.scripts:
        content = read(path)
        if _CONNECT.search(content):
            raise HermeticError(
                "X_DB_FOREIGN",
                "a migration switches to another database with \\connect",
                "remove that line and any CREATE DATABASE, or dump without --create",
                at=str(path),
            )
        if b"\0" in content:  # psql drops the rest of such a line without a word.
            cause = "a migration holds NUL bytes: it is UTF-16, or not a plain SQL file"
            raise HermeticError("X_MIGRATION_FAILED", cause, "save it as UTF-8", at=str(path))
    command = [
        binaries.program("psql"),
        "-X",
        "-q",
        "-w",
        "-v",
        "ON_ERROR_STOP=1",
        "-o",
        os.devnull,
    ]
    for path in recipe.sql_files:
        # A new session for each file: a dump's empty search_path must not reach the next one.
        name = os.path.relpath(path, recipe.root)
        command += ["-c", "\\connect", "-f", name, "-c", _require_committed(name)]
    execute(command, recipe.root, environment.for_client(address), "the SQL files")


def _require_committed(name: str) -> str:
    """Sent on its own, this starts a transaction unless the file has left one open."""
    message = literal(f"{name} ends inside a transaction: its COMMIT is missing")
    written = "pg_catalog.pg_current_xact_id_if_assigned() is not null"
    return "do " + literal(f"begin if {written} then raise using message = {message}; end if; end")


def execute(command: str | list[str], root: Path, variables: dict[str, str], what: str) -> None:
    # A file, not a pipe: a daemon that the command leaves behind would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        status = subprocess.call(
            command,
            shell=isinstance(command, str),
            cwd=root,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        output.seek(0)
        said = output.read().decode(errors="replace")
    if lines := _REFUSAL.findall(said):
        cause = f"{what} tried to migrate a database that this run did not create:\n{lines[-1]}"
        raise HermeticError("X_DB_FOREIGN", cause, guard.FIX)
    if coded := _CODED.search(said) if status else None:
        raise HermeticError(*coded.groups())
    if status:
        raise HermeticError(
            "X_MIGRATION_FAILED",
            f"migrating with {what} ended with status {status}:\n{tail(said)}",
            "correct the migration, or set a variable that it lacks under [tool.hermetic.env]; "
            "then check it with: hermetic doctor",
        )
