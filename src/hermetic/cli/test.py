"""hermetic test [TYPE] [--workers N] [--shard I/N] [--isolate] [--seed N] [-- pytest arguments]"""

import argparse
import os
import re
import secrets
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hermetic import config
from hermetic.cli.result import Result, count, project
from hermetic.config import TEST_TYPES
from hermetic.errors import HermeticError, nearest

_TYPES = ("unit", *TEST_TYPES)
_MOST_WORKERS = 256
_MOST_ROUNDS = 100_000
_OWN_WIDTH = re.compile(r"-[qvxsl]*n(=?\d+|=?auto|=?logical)?|--(numprocesses|tx)(=.*)?")
_EXIT_CAUSES = {
    2: ("X_TEST_FAILED", "pytest was interrupted"),
    4: ("X_USAGE", "pytest could not start: see its message"),
    5: ("X_TEST_FAILED", "no test was selected"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("type", nargs="?", metavar="TYPE", help=f"only one of: {', '.join(_TYPES)}")
    parser.add_argument("--workers", metavar="N", help="processes, each with its own server")
    parser.add_argument("--shard", metavar="I/N", help="run only the Ith of N shares")
    parser.add_argument("--isolate", action="store_true", help="give each file a new process")
    parser.add_argument("--keep-db", action="store_true", help="keep the first failure's database")
    parser.add_argument("--seed", metavar="N", help="draw other random values")
    parser.add_argument("--shuffle", action="store_true", help="run in a new random order")
    parser.add_argument("--repeat", metavar="N", default="1", help="run N times, or until it fails")
    parser.add_argument("--replay", metavar="PATH", help="run a failed worker's tests again")
    parser.epilog = "Arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Result:
    from hermetic.determinism import replays
    from hermetic.parallel import launch, pace

    settings = project()
    if options.seed is not None:
        settings = replace(settings, seed=config.seed("--seed", options.seed))
    rounds = count("--repeat", options.repeat, _MOST_ROUNDS)
    _check_type(options.type)
    pace.given()
    given = ["--keep-db", *options.passed_on] if options.keep_db else [*options.passed_on]
    variables = launch.variables(settings)
    if options.replay:
        if any((options.shuffle, options.workers, options.seed, options.shard, options.isolate)):
            cause = "a replay has its own tests, order and seed, and runs in one process"
            fix = "leave out --shuffle, --workers, --seed, --shard and --isolate"
            raise HermeticError("X_USAGE", cause, fix)
        if hash_seed := replays.load(Path(options.replay)).hash_seed:
            variables["PYTHONHASHSEED"] = hash_seed
        given += [f"--hermetic-replay={options.replay}"]
    output = sys.stderr if options.json else None
    say = partial(print, "hermetic:", file=output, flush=True)
    with _leased(settings, options, given, say) as arguments:
        for number in range(1, rounds + 1):
            if rounds > 1:
                print(f"hermetic: round {number} of {rounds}", file=sys.stderr, flush=True)
            shuffle = [f"--hermetic-shuffle={secrets.randbelow(2**32)}"] if options.shuffle else []
            result = _result(*launch.run_pytest([*shuffle, *arguments], variables, output))
            if rounds > 1:
                result.data["rounds"] = number
            if result.findings:
                break
    return result


@contextmanager
def _leased(
    settings: config.Config,
    options: argparse.Namespace,
    given: list[str],
    say: Callable[[str], None],
) -> Iterator[list[str]]:
    """pytest's arguments, for as long as the slots of its workers are held."""
    from hermetic.parallel import launch, machine, shards, slots, width

    shard = None if options.shard is None else shards.parse(options.shard)
    budget, size = machine.budget(), width.worker_size(settings)
    words = [*given, *os.environ.get("PYTEST_ADDOPTS", "").split()]
    has_own = not options.replay and any(map(_OWN_WIDTH.fullmatch, words))
    if options.workers is not None:
        chosen = width.Width(count("--workers", options.workers, _MOST_WORKERS), "--workers")
    elif has_own:
        chosen = width.Width(width.capacity(budget, size), "")
    else:
        chosen = width.choose(settings, options.type, given, shard)
    alone = width.lacks_xdist(settings, given)
    if alone and chosen.count > 1 and options.workers:
        raise HermeticError("X_CONFIG_INVALID", "workers need pytest-xdist", "remove -p no:xdist")
    if has_own or options.workers:
        # It never waits or narrows, but takes what is free so that later runs do.
        lease = slots.take(chosen.count, size, budget) or slots.Lease(0, [])
    else:
        waiting = partial(say, "waiting, since other runs hold this machine's slots")
        lease = slots.wait(chosen.count, size, budget, waiting)
        if lease.count < chosen.count:
            chosen = width.Width(lease.count, f"other runs leave no room for {chosen.count}")
    with closing(lease):
        ours = launch.arguments(settings, options.type, None, shard, options.isolate)
        workers = [] if alone else launch.width_option(settings, chosen.count, options.isolate)
        if has_own and not options.workers:
            say("workers as pytest's own options say")
            yield [*ours, *given]
            return
        many = f"{chosen.count} worker{'s' * (chosen.count > 1)}"
        say(f"{many if chosen.count > 1 or options.isolate else 'in one process'} ({chosen.why})")
        # pytest heeds the last -n.
        last = options.replay or has_own
        yield [*ours, *given, *workers] if last else [*workers, *ours, *given]


def _result(status: int, results: dict[str, Any]) -> Result:
    if died := results.get("died"):
        print(file=sys.stderr)  # pytest stopped in mid-line.
    findings = list(died or results["findings"])
    result = Result(findings, {"counts": results["counts"]}, already_shown=not died)
    if results["replay"]:
        result.data["replay"] = results["replay"]
    if (
        not status
        and results.get("stopped")
        and (left := results["selected"] - results["finished"])
    ):
        cause = f"pytest.exit() ended the run with {left} of its tests unfinished"
        error = HermeticError("X_TESTS_NOT_RUN", cause, "call pytest.skip() there instead")
        return Result([*findings, error.finding()], result.data)
    if status and not result.findings:
        code, cause = _EXIT_CAUSES.get(status, ("X_TEST_FAILED", f"pytest exited with {status}"))
        result.findings.append(HermeticError(code, cause, "run pytest to see more").finding())
    return result


def _check_type(kind: str | None) -> None:
    if kind is not None and kind not in _TYPES:
        is_path = Path(kind.partition("::")[0]).exists() or "/" in kind
        meant = f"-- {shlex.quote(kind)}" if kind and is_path else nearest(kind, _TYPES)
        cause = f'"{kind}" is not a type of test: {", ".join(_TYPES)}'
        raise HermeticError("X_CONFIG_INVALID", cause, f"hermetic test {meant}")
