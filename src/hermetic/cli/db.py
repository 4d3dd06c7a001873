"""hermetic db shell [NAME] [--fresh] [-- psql arguments]"""

import argparse
import os
import sys
from contextlib import closing
from tempfile import TemporaryFile
from typing import IO

from hermetic import redact
from hermetic.cli import seed
from hermetic.cli.result import Result, project
from hermetic.config import PRIMARY
from hermetic.errors import HermeticError, nearest, tail
from hermetic.parallel import foreground


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    summary = "open psql on the database that --keep-db kept, or else on a newly migrated one"
    shell = actions.add_parser("shell", help=summary, description=summary)
    shell.add_argument("name", nargs="?", default=PRIMARY, help="which of several databases")
    shell.add_argument("--json", action="store_true", help="print one JSON document")
    shell.add_argument("--fresh", action="store_true", help="ignore a kept database")
    shell.add_argument("--admin", action="store_true", help="connect as a superuser")
    shell.epilog = "Arguments after -- go to psql. Changes last until the shell ends."
    summary = "write a named seed, or rows for every table, to the database at a URL"
    seed.configure(actions.add_parser("seed", help=summary, description=summary))


def run(options: argparse.Namespace) -> Result:
    return seed.run(options) if options.action == "seed" else _shell(options)


def _shell(options: argparse.Namespace) -> Result:
    from hermetic.database import kept
    from hermetic.sandbox import Sandbox

    config = project()
    if options.name not in config.databases:
        fix = "add [tool.hermetic.database] to pyproject.toml"
        if config.databases:
            fix = f"hermetic db shell {nearest(options.name, config.databases)}"
        raise HermeticError("X_CONFIG_INVALID", f'no database "{options.name}" is configured', fix)
    with closing(Sandbox(config)) as sandbox, TemporaryFile() as output, TemporaryFile() as errors:
        sandbox.open()
        host = sandbox.hosts[options.name]
        with host.coded_errors("X_DB_RESET_FAILED", "the kept database could not be loaded"):
            test = None if options.fresh else kept.restore(host)
        source = f"as {test} left it" if test else "newly migrated"
        print(f"hermetic: a throwaway copy of the database, {source}", file=sys.stderr)
        address = host.admin if options.admin else host.app
        status = foreground.run(
            [host.binaries.program("psql"), *options.passed_on],
            env=os.environ | address.libpq_environment(),
            stdout=output if options.json else None,
            stderr=errors if options.json else None,
        )
        result = Result(data={"kept": test, "output": _read(output)}, already_shown=True)
        said = _read(errors)
    sys.stderr.write(said)
    if status:
        cause = f"psql exited with {status}:\n{tail(said)}"
        fix = "correct the statement or option; `hermetic db shell -- --help` lists psql's"
        result.findings.append(HermeticError("X_DB_QUERY_FAILED", cause, fix).finding())
    return result


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return redact.known(file.read().decode(errors="replace"))
