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

from hermetic.verify.order import NAMES

EXAMPLES = Path(__file__).parents[1] / "examples"
ROUNDS = int(os.environ.get("ROUNDS", "5"))
# All but those that rest on the pass, which has no tool to stand beside.
STEPS = ",".join(
    name for name in NAMES if name not in ("exercise", "budgets", "seo", "policy", "manifest")
)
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
    variables = {"DATABASE_URL": url, "SECRET_KEY": "for the benchmark"}

    def by_hand():
        return sum(timed(folder, command, **variables) for command in tools(folder))

    def gate(**variables):
        return timed(folder, f"hermetic verify --only {STEPS}", **variables)

    def edited(way, **variables):
        """A change to the models spoils what either way has cached."""
        models = next(folder.glob("*/models.py"))
        models.write_text(f"# Edited.\n{models.read_text()}")
        return way(**variables)

    def one_round():
        tools_edited = edited(by_hand)
        return {
            "after an edit to the models": (edited(gate), tools_edited),
            "that on one core, with no overlap": (edited(gate, HERMETIC_CORES="1"), tools_edited),
            "with nothing changed": (gate(), by_hand()),
        }

    gate()
    rounds = [one_round() for _ in range(ROUNDS)]
    print(folder.name)
    for name in rounds[0]:
        ours, theirs = (statistics.median(each[name][side] for each in rounds) for side in (0, 1))
        print(f"  {name:34} the gate {ours:5.2f} s, its tools in turn {theirs:5.2f} s", flush=True)


def main():
    for example in [EXAMPLES / name for name in sys.argv[1:]] or sorted(EXAMPLES.iterdir()):
        with tempfile.TemporaryDirectory() as home:
            folder = shutil.copytree(example, Path(home, example.name))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen([sys.executable, "-c", HOLD], cwd=folder, **pipes) as holder:
                measure(folder, json.loads(holder.stdout.readline()))


if __name__ == "__main__":
    main()
