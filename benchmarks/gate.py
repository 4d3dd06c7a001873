"""The gate on each example, beside its own steps' commands run one after another."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
ROUNDS = 5


def timed(folder, *arguments):
    started = time.perf_counter()
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - started, done.stdout


def main():
    for folder in sorted(EXAMPLES.iterdir()):
        timed(folder, "hermetic", "verify")
        whole, alone, own = [], [], []
        for _ in range(ROUNDS):
            seconds, output = timed(folder, "hermetic", "verify", "--json")
            whole.append(seconds)
            applying = [
                s["name"] for s in json.loads(output)["data"]["steps"] if s["status"] == "passed"
            ]
            alone.append(sum(timed(folder, "hermetic", "verify", "--only", n)[0] for n in applying))
            own.append(overhead(folder))
        print(
            f"{folder.name}: the gate {statistics.median(whole):.2f} s, its steps in turn "
            f"{statistics.median(alone):.2f} s, over its tools' time {statistics.median(own):+.2f} s"
        )


def overhead(folder):
    """On one core, so that nothing overlaps: all that is not spent within a step that applies."""
    started = time.perf_counter()
    output = subprocess.run(
        ["env", "HERMETIC_CORES=1", sys.executable, "-m", "hermetic", "verify", "--json"],
        cwd=folder,
        capture_output=True,
        check=True,
    ).stdout
    steps = json.loads(output)["data"]["steps"]
    return (
        time.perf_counter()
        - started
        - sum(s["ms"] for s in steps if s["status"] == "passed") / 1000
    )
