"""What hermetic adds to an empty test and to start-up, used or not, and its server's memory."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
from reset import resets
from timing import race
from workload import (
    SEED,
    median,
    per_test,
    project,
    report,
    rounds,
    run_pytest,
    sandbox,
    schema,
    twelve_rows,
)

EMPTY = "import pytest\n@pytest.mark.parametrize('n', range(2000))\ndef test_it(n): pass"
BARE = {"test_it.py": "def test_it(): pass"}
PLUGIN = ["hermetic"]


def python(*words, root=None):
    options = {"cwd": root, "env": os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}
    return lambda: subprocess.run(
        [sys.executable, *words], **options, check=True, capture_output=True
    )


def empty_test():
    settings = "[tool.hermetic.redis]\n"
    with (
        project("") as bare,
        project("", sql=schema(200)) as ours,
        project(settings, sql=schema(200)) as both,
    ):
        suites = (bare, ()), (ours, PLUGIN), (both, PLUGIN)
        taken = [[per_test(root, "", EMPTY, on) for root, on in suites] for _ in range(rounds(5))]
    plain, database, redis = map(median, zip(*taken, strict=True))
    report("an empty test under bare pytest", plain, "ms")
    report("  added by hermetic, with a database", database - plain, "ms", "at most 0.6")
    report("  with Redis too", redis - plain, "ms")


def unused():
    """The project names hermetic among its dependencies, so its settings have to be read."""
    with project('[dependency-groups]\ndev = ["pytest-hermetic"]', files=BARE) as root:
        runs = [python("-m", "pytest", "-q", *more, root=root) for more in ([], ["-phermetic"])]
        plain, loaded = race(runs, 10 + 4 * rounds(5))
    report("added to start-up without [tool.hermetic]", loaded - plain, "ms", "at most 15")
    report("hermetic --help", *race([python("-m", "hermetic", "--help")], 9), "ms", "at most 150")


def start_up(tables):
    files = {"test_it.py": "def test_it(db): db.sql('delete from t0')"}
    with (
        project("", files=BARE) as bare,
        project("", sql=schema(tables) + SEED, files=files) as ours,
    ):
        first = run_pytest(ours, PLUGIN)
        runs = [
            python("-m", "pytest", "-q", root=bare),
            python("-m", "pytest", "-q", "-phermetic", root=ours),
            python("-m", "hermetic", "test", "--", "-q", "-phermetic", "-pno:xdist", root=ours),
        ]
        plain, warm, command = race(runs, 2 + 3 * rounds(5))
    report(f"a warm one-test run, {tables} tables", warm, "ms")
    report("  through `hermetic test`", command, "ms")
    report("  the first, which migrates", first, "ms")
    report("  bare pytest, with no plugin loaded", plain, "ms")
    report("    ours over that", warm / plain, "x", "at most 2.5")


def proportional_size(process):
    try:
        return process.memory_full_info().pss
    except psutil.NoSuchProcess:
        return 0


def memory():
    """Proportional set sizes of the keeper and all below it, plus the blocks of its files."""
    with sandbox(schema(200) + SEED) as opened:
        peak = 0
        for _ in range(20):
            resets(opened, twelve_rows, 250)
            processes = psutil.Process().children(recursive=True)
            folder = Path(processes[0].cwd())
            files = sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))
            peak = max(peak, files + sum(map(proportional_size, processes)))
    report("a worker's server with its files, peak in 5,000 tests", peak / 1e6, "MB", "at most 150")


def main():
    empty_test()
    unused()
    for tables in (20, 200):
        start_up(tables)
    memory()
