"""hermetic test [TYPE] [--workers N] [-- pytest arguments]"""

import argparse
import json
import re
import shlex
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermetic.cli import foreground
from hermetic.cli.result import Result, project
from hermetic.config import TEST_TYPES
from hermetic.errors import HermeticError, nearest

_TYPES = ("unit", *TEST_TYPES)
_MOST_WORKERS = 256
_EXIT_CAUSES = {
    2: ("X_TEST_FAILED", "pytest was interrupted"),
    4: ("X_USAGE", "pytest could not start: see its message"),
    5: ("X_TEST_FAILED", "no test was selected"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("type", nargs="?", metavar="TYPE", help=f"only one of: {', '.join(_TYPES)}")
    parser.add_argument("--workers", metavar="N", help="processes, each with its own server")
    parser.add_argument("--keep-db", action="store_true", help="keep the first failure's database")
    parser.epilog = "Arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Result:
    project()
    command = [sys.executable, "-m", "pytest"]
    passed_on = options.passed_on
    if options.type is not None:
        passed_on = _narrowed(passed_on, _marker_expression(options.type))
    if options.workers is not None:
        command += ["-n", _workers(options.workers)]
    if options.keep_db:
        command.append("--keep-db")
    results: dict[str, Any] = {"findings": [], "counts": {}}
    with tempfile.TemporaryDirectory(prefix="hermetic-") as folder:
        report = Path(folder, "report.json")
        command += [f"--hermetic-report={report}", *passed_on]
        status = foreground.run(command, stdout=sys.stderr if options.json else None)
        with suppress(FileNotFoundError):
            results = json.loads(report.read_bytes())
    result = Result(list(results["findings"]), {"counts": results["counts"]}, already_shown=True)
    if status and not result.findings:
        code, cause = _EXIT_CAUSES.get(status, ("X_TEST_FAILED", f"pytest exited with {status}"))
        result.findings.append(HermeticError(code, cause, "run pytest to see more").finding())
    return result


def _marker_expression(kind: str) -> str:
    if kind not in _TYPES:
        is_path = Path(kind.partition("::")[0]).exists() or "/" in kind
        meant = f"-- {shlex.quote(kind)}" if kind and is_path else nearest(kind, _TYPES)
        cause = f'"{kind}" is not a type of test: {", ".join(_TYPES)}'
        raise HermeticError("X_CONFIG_INVALID", cause, f"hermetic test {meant}")
    return f"not ({' or '.join(TEST_TYPES)})" if kind == "unit" else kind


def _narrowed(arguments: list[str], expression: str) -> list[str]:
    """pytest heeds only the last -m, so the user's own is joined to ours."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("-m", nargs="?")
    given, others = parser.parse_known_args(arguments)
    return ["-m", f"({expression}) and ({given.m})" if given.m else expression, *others]


def _workers(given: str) -> str:
    if not (re.fullmatch(r"[0-9]{1,9}", given) and 1 <= int(given) <= _MOST_WORKERS):
        cause = f"--workers must be a number from 1 to {_MOST_WORKERS}, not {given!r}"
        raise HermeticError("X_CONFIG_INVALID", cause, "hermetic test --workers 2")
    return "0" if int(given) == 1 else given
