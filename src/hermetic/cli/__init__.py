"""The `hermetic` command. Each module here has `configure(parser)` and `run(options)`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from hermetic.cli.result import Result
from hermetic.errors import HermeticError

COMMANDS = {
    "init": "write [tool.hermetic] into pyproject.toml",
    "test": "run the tests with pytest",
    "verify": "run every check, and say whether the project is shippable",
    "exercise": "call every operation and job, and look for crashes, leaks and missing indexes",
    "shot": "photograph a route, or each state of the components",
    "scaffold": "write tests for an operation, job, model, page, component or prompt",
    "manifest": "rewrite the committed OpenAPI document and list of operations",
    "doctor": "check the configuration, the server and the migrations",
    "clean": "remove cached templates and whatever dead runs left behind",
    "explain": "say what an error code means",
    "db": "work with the test database",
}
INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise HermeticError("X_USAGE", message, f"{self.prog} --help")


def main(arguments: Sequence[str] | None = None) -> int:
    own = list(sys.argv[1:] if arguments is None else arguments)
    split = own.index("--") if "--" in own else len(own)
    own, passed_on = own[:split], own[split + 1 :]
    as_json = "--json" in own
    try:
        options = _parser().parse_args([word for word in own if word != "--json"])
        if passed_on and options.command not in ("test", "db", "init"):
            cause = f"hermetic {options.command} takes nothing after --"
            raise HermeticError("X_USAGE", cause, f"hermetic {options.command} --help")
        options.json, options.passed_on = as_json, passed_on
        result: Result = import_module(f"hermetic.cli.{options.command}").run(options)
    except HermeticError as error:
        result = Result([error.finding()])
    except KeyboardInterrupt:
        return INTERRUPTED
    try:
        result.show(as_json=as_json)
    except BrokenPipeError:  # As under `| head`. Python flushes once more when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return result.status


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hermetic",
        description="A real, committing Postgres for every test.",
        epilog="Every command takes --json. Exit status: 0 green, 1 findings, 2 bad usage.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument("--json", action="store_true", help="print one JSON document")
        import_module(f"hermetic.cli.{name}").configure(command)
    return parser
