"""hermetic test [TYPE] [--workers N] [-- pytest arguments]"""

import argparse
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermetic.cli import foreground
from hermetic.cli.result import Result, project
from hermetic.config import TEST_TYPES
from hermetic.errors import HermeticError

_EXIT_CAUSES = {
    2: ("X_TEST_FAILED", "pytest was interrupted"),
    4: ("X_USAGE", "pytest could not start: see its message"),
    5: ("X_TEST_FAILED", "no test was selected"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("type", nargs="?", choices=("unit", *TEST_TYPES), help="only these tests")
    parser.add_argument("--workers", metavar="N", help="processes, each with its own server")
    parser.add_argument("--keep-db", action="store_true", help="keep the first failure's database")
    parser.epilog = "Arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Result:
    project()
    command = [sys.executable, "-m", "pytest"]
    if options.type:
        unmarked = f"not ({' or '.join(TEST_TYPES)})"
        command += ["-m", unmarked if options.type == "unit" else options.type]
    if options.workers is not None:
        command += ["-n", _workers(options.workers)]
    if options.keep_db:
        command.append("--keep-db")
    results: dict[str, Any] = {"findings": [], "counts": {}}
    with tempfile.TemporaryDirectory(prefix="hermetic-") as folder:
        report = Path(folder, "report.json")
        command += [f"--hermetic-report={report}", *options.passed_on]
        status = foreground.run(command, stdout=sys.stderr if options.json else None)
        with suppress(FileNotFoundError):
            results = json.loads(report.read_bytes())
    result = Result(list(results["findings"]), {"counts": results["counts"]}, already_shown=True)
    if status and not result.findings:
        code, cause = _EXIT_CAUSES.get(status, ("X_TEST_FAILED", f"pytest exited with {status}"))
        result.findings.append(HermeticError(code, cause, "run pytest to see more").finding())
    return result


def _workers(given: str) -> str:
    if not (given.isascii() and given.isdigit() and 1 <= int(given[:9]) <= 256):
        cause = f"--workers must be a number from 1 to 256, not {given!r}"
        raise HermeticError("X_CONFIG_INVALID", cause, "hermetic test --workers 2")
    return "0" if int(given) == 1 else given
