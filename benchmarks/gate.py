"""The gate on a copy of each example, beside the same tools run by hand one after another."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
ROUNDS = int(os.environ.get("ROUNDS", "5"))
# `alembic check` needs a migrated database. One is held open, so that its start is not timed.
HOLD = """
import json, pathlib, sys
from hermetic import config
from hermetic.sandbox import Sandbox

sandbox = Sandbox(config.load(pathlib.Path.cwd()))
sandbox.open()
print(json.dumps(sandbox.hosts["db"].app.url), flush=True)
sys.stdin.read()
sandbox.close()
"""


def timed(folder, command, **variables):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", *command.split()],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - started


def tools(folder):
    django = (folder / "manage.py").exists()
    return [
        "ruff check",
        "ruff format --check",
        "coverage run --source=. -m pytest",
        "coverage report",
        "manage makemigrations --check" if django else "alembic check",
    ]


def measure(folder, url):
    def by_hand():
        return sum(timed(folder, command, DATABASE_URL=url) for command in tools(folder))

    def after_an_edit(**variables):
        """So that the models are compared again, and not answered from the cache."""
        with next(folder.glob("*/models.py")).open("a") as models:
            models.write("# Edited.\n")
        return timed(folder, "hermetic verify", **variables)

    ways = {
        "the tools in turn": by_hand,
        "the gate": lambda: timed(folder, "hermetic verify"),
        "after an edit to the models": after_an_edit,
        "that on one core, where nothing overlaps": lambda: after_an_edit(HERMETIC_CORES="1"),
    }
    timed(folder, "hermetic verify")
    rounds = [[way() for way in ways.values()] for _ in range(ROUNDS)]
    print(folder.name)
    for number, name in enumerate(ways):
        seconds = statistics.median(each[number] for each in rounds)
        over = statistics.median(each[number] - each[0] for each in rounds)
        print(f"  {name:42}{seconds:6.2f} s {over:+6.2f} s")


def main():
    for example in sorted(EXAMPLES.iterdir()):
        with tempfile.TemporaryDirectory() as home:
            folder = shutil.copytree(example, Path(home, example.name))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen([sys.executable, "-c", HOLD], cwd=folder, **pipes) as holder:
                measure(folder, json.loads(holder.stdout.readline()))


if __name__ == "__main__":
    main()
