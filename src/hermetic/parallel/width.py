"""How many workers a run gets, and why."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hermetic import layout
from hermetic.config import Config
from hermetic.parallel import machine, timings
from hermetic.parallel.machine import Budget
from hermetic.parallel.shards import Shard
from hermetic.postgres import environment

# Until a run has measured them.
_SIZE, _STARTUP, _FILES_EACH = 2**29, 1.5, 10
_ROOM_TO_GROW = 1.25
_UNCAPTURED = re.compile(r"-[qvxl]*s[qvxl]*|--capture=no")
_NEED_ONE_PROCESS = ("--pdb", "--trace", "--keep-db", "--hermetic-replay", "--sw", "--stepwise")
_RUN_FEW = ("--lf", "--last-failed", "--co", "--collect-only", "--fixtures", "--markers", "--help")
_TAKE_A_VALUE = (
    *("-k", "-m", "-c", "-p", "--ignore", "--ignore-glob", "--deselect", "--cov", "--cov-config"),
    *("--rootdir", "--confcutdir", "--basetemp", "--junitxml", "--junit-xml", "--log-file"),
)
_A_TEST_FILE = re.compile(r"(test_.*|.*_test|tests)\.py")
_UNMARKED: dict[str | None, str] = {
    "eval": r"|\bEval\(",
    "e2e": r"|def test\w*\([^)]*\b(page|mount|sign_in|budget)\b",
}
"""What else gives a test its type."""
_NO_TESTS = re.compile(r"\..*|node_modules|build|dist|__pycache__")


@dataclass(frozen=True)
class Width:
    count: int
    why: str


def worker_size(config: Config) -> int:
    """Bytes to set aside for a worker and its Postgres."""
    measured = timings.load(config.root).worker_size
    return int(measured * _ROOM_TO_GROW) if measured else _SIZE


def capacity(budget: Budget, size: int) -> int:
    return max(1, min(budget.cores, budget.memory // size))


def lacks_xdist(config: Config, arguments: Sequence[str] = ()) -> bool:
    """Whether pytest is told not to load it, and so knows no -n."""
    given = {word.removeprefix("-p") for word in [*_standing(config), *arguments]}
    named = not given.isdisjoint(("xdist", "xdist.plugin"))
    named |= "xdist" in os.environ.get("PYTEST_PLUGINS", "")
    unfound = (
        os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") or "--disable-plugin-autoload" in given
    )
    return "no:xdist" in given or bool(unfound and not named)


def _standing(config: Config) -> list[str]:
    """The arguments that pytest adds to every run."""
    added = os.environ.get("PYTEST_ADDOPTS", "").split()
    return [*layout.pytest_words(config.root, "addopts"), *added]


def choose(config: Config, kind: str | None, arguments: list[str], shard: Shard | None) -> Width:
    """`arguments` are pytest's. A count of 1 is pytest's own process."""
    budget, size = machine.budget(), worker_size(config)
    paths = _paths(arguments)
    if why := _reason_for_one(config, kind, arguments, paths):
        return Width(1, why)
    useful, work = _useful(config, kind, paths, shard[1] if shard else 1)
    most = capacity(budget, size)
    if useful < max(2, most):
        return Width(max(1, useful), f"only {work}")
    cores = f"{budget.cores} core{'s' * (budget.cores > 1)}"
    memory = f"{machine.in_words(budget.memory)} of memory at {machine.in_words(size)} a worker"
    return Width(most, f"{cores if most == budget.cores else memory}, for {work}")


def is_marked(config: Config, kind: str) -> bool:
    """Whether some test file seems to have tests of that type."""
    return any(_test_files([config.root], kind))


def _reason_for_one(
    config: Config, kind: str | None, arguments: list[str], paths: Sequence[Path]
) -> str | None:
    if lacks_xdist(config, arguments):
        return "pytest-xdist is turned off"
    for word in (*_standing(config), *arguments):
        if (name := word.partition("=")[0]) in _NEED_ONE_PROCESS:
            return f"{name} was given"
    for word in arguments:
        if word in _RUN_FEW or _UNCAPTURED.fullmatch(word):
            return f"{word} was given"
    if len(set(paths)) == 1 and paths[0].is_file():
        return "one file is selected"
    is_shared = kind in (None, "live") and config.databases and environment.external_url()
    if is_shared and (kind or any(_test_files(paths or [config.root], "live"))):
        return "live tests take turns on an external server"
    return None


def _useful(
    config: Config, kind: str | None, paths: Sequence[Path], shards: int
) -> tuple[int, str]:
    """How many workers would each have twice their own start-up to do, and the work in words."""
    known = timings.load(config.root)
    files = set(_test_files(paths or [config.root], kind))
    timed = {config.root / name for name in known.files(None)}
    # A run of one file leaves timings too, which say little of the rest.
    if (seconds := known.seconds(kind, paths)) is None or len(files - timed) > len(files) / 2:
        count = -(-len(files) // shards)
        return count // _FILES_EACH, f"{count} test file{'s' * (count != 1)} with no timings yet"
    seconds /= shards
    return int(seconds / (2 * (known.startup or _STARTUP))), f"{seconds:.1f} s of tests"


def _paths(arguments: list[str]) -> list[Path]:
    words = (
        word.partition("::")[0]
        for before, word in zip(["", *arguments], arguments, strict=False)
        if before not in _TAKE_A_VALUE and not word.startswith("-")
    )
    # Path.exists raises for a word that is too long to be a name.
    return [Path(word).resolve() for word in words if os.access(word, os.F_OK)]


def _test_files(paths: Sequence[Path], kind: str | None) -> Iterator[Path]:
    """A guess from names and text, since collecting them would cost as much as a worker."""
    sign = re.compile(rf"mark\.{kind}{_UNMARKED.get(kind, '')}".encode())
    for file in (file for path in paths for file in ([path] if path.is_file() else _walk(path))):
        with suppress(OSError):
            if kind in (None, "unit") or sign.search(file.read_bytes()):
                yield file


def _walk(top: Path) -> Iterator[Path]:
    files = (file for file in layout.walk(top, _NO_TESTS) if _A_TEST_FILE.fullmatch(file.name))
    return filter(Path.is_file, files)
