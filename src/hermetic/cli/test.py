"""hermetic test [TYPE] [--workers N] [--seed N] [--repeat N] [--shuffle] [-- pytest arguments]"""

import argparse
import os
import re
import secrets
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from hermetic import config
from hermetic.cli.result import Result, project
from hermetic.config import TEST_TYPES
from hermetic.errors import HermeticError, nearest

_TYPES = ("unit", *TEST_TYPES)
_MOST_WORKERS = 256
_MOST_ROUNDS = 100_000
_EXIT_CAUSES = {
    2: ("X_TEST_FAILED", "pytest was interrupted"),
    4: ("X_USAGE", "pytest could not start: see its message"),
    5: ("X_TEST_FAILED", "no test was selected"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("type", nargs="?", metavar="TYPE", help=f"only one of: {', '.join(_TYPES)}")
    parser.add_argument("--workers", metavar="N", help="processes, each with its own server")
    parser.add_argument("--keep-db", action="store_true", help="keep the first failure's database")
    parser.add_argument("--seed", metavar="N", help="draw other random values")
    parser.add_argument("--shuffle", action="store_true", help="run in a new random order")
    parser.add_argument("--repeat", metavar="N", default="1", help="run N times, or until it fails")
    parser.add_argument("--replay", metavar="PATH", help="run a failed worker's tests again")
    parser.epilog = "Arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Result:
    from hermetic.determinism import replays, surroundings
    from hermetic.parallel.launch import run_pytest

    settings = project()
    if options.seed is not None:
        settings = replace(settings, seed=config.seed("--seed", options.seed))
    rounds = _count("--repeat", options.repeat, _MOST_ROUNDS)
    arguments = _arguments(options)
    # Python fixes its hash seed at start-up, so plain pytest can pass one only to its workers.
    hash_seed = surroundings.hash_seed(settings)
    if options.replay:
        if options.shuffle or options.workers or options.seed:
            cause = "a replay has its own order and seed, and runs in one process"
            raise HermeticError("X_USAGE", cause, "leave out --shuffle, --workers and --seed")
        hash_seed = replays.load(Path(options.replay)).hash_seed or hash_seed
        arguments += [f"--hermetic-replay={options.replay}", "-n0"]
    variables = os.environ | {"HERMETIC_SEED": str(settings.seed), "PYTHONHASHSEED": hash_seed}
    for number in range(1, rounds + 1):
        if rounds > 1:
            print(f"hermetic: round {number} of {rounds}", file=sys.stderr, flush=True)
        shuffle = [f"--hermetic-shuffle={secrets.randbelow(2**32)}"] if options.shuffle else []
        result = _result(
            *run_pytest([*shuffle, *arguments], variables, sys.stderr if options.json else None)
        )
        if rounds > 1:
            result.data["rounds"] = number
        if result.findings:
            break
    return result


def _arguments(options: argparse.Namespace) -> list[str]:
    arguments: list[str] = options.passed_on
    if options.type is not None:
        arguments = _narrowed(arguments, _marker_expression(options.type))
    if options.workers is not None:
        workers = _count("--workers", options.workers, _MOST_WORKERS)
        arguments = ["-n", str(0 if workers == 1 else workers), *arguments]
    return ["--keep-db", *arguments] if options.keep_db else arguments


def _result(status: int, results: dict[str, Any]) -> Result:
    result = Result(list(results["findings"]), {"counts": results["counts"]}, already_shown=True)
    if results["replay"]:
        result.data["replay"] = results["replay"]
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


def _count(option: str, given: str, most: int) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", given) and 1 <= int(given) <= most):
        cause = f"{option} must be a number from 1 to {most}, not {given!r}"
        raise HermeticError("X_CONFIG_INVALID", cause, f"hermetic test {option} 2")
    return int(given)
