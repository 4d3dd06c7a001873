"""A warm one-test run beside a bare one, and the memory that a worker's server holds."""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from reset import resets
from workload import SEED, median, report, sandbox, schema, timed, twelve_rows, write_project

import hermetic


def start_up(tables):
    with tempfile.TemporaryDirectory() as folder:
        ours, bare = Path(folder, "ours"), Path(folder, "bare")
        write_project(ours, schema(tables) + SEED)
        (ours / "test_it.py").write_text("def test_it(db): db.sql('delete from t0')")
        bare.mkdir()
        (bare / "test_it.py").write_text("def test_it(): pass")
        alone = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        plugin = ("-q", "-p", "hermetic.plugin")

        def run(root, *command):
            arguments = {"cwd": root, "env": alone, "check": True, "capture_output": True}
            return timed(lambda: subprocess.run([sys.executable, "-m", *command], **arguments))

        rounds = [
            (
                run(bare, "pytest", "-q"),
                run(ours, "pytest", *plugin),
                run(ours, "hermetic", "test", "--", *plugin),
            )
            for _ in range(16)
        ]
    plain, warm, command = map(median, zip(*rounds[1:], strict=True))
    report(f"a warm one-test run, {tables} tables", warm, "ms")
    report("  through `hermetic test`", command, "ms")
    report("  the first, which migrates", rounds[0][1], "ms")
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
    compileall.compile_dir(hermetic.__path__[0], quiet=1)  # As installing it does.
    for tables in (20, 200):
        start_up(tables)
    memory()
