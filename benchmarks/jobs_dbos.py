"""DBOS: a drained workflow against its own queue worker, a three-day workflow, and a crash proof."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hermetic.children import Outside

SUITE = """
import statistics, time
from dbos import DBOS

DBOS(config={"name": "bench"})
one, two, three, four = (DBOS.step(name=name)(lambda: None) for name in "1234")

@DBOS.workflow()
def nothing(): pass

@DBOS.workflow()
def three_days():
    for step in (one, two, three):
        step()
        DBOS.sleep(86_400)

@DBOS.workflow()
def five_boundaries():
    one()
    two()
    three()
    four()

DBOS.launch()
DBOS.register_queue("q")

def report(label, call, times):
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        call()
        taken.append(time.perf_counter() - began)
    with open("figures", "a") as file:
        print(f"{label:<44}{statistics.median(taken) * 1000:8.1f} ms", file=file)

def enqueue():
    return DBOS.enqueue_workflow("q", nothing)

def test_own_worker():
    report("a round trip through DBOS's queue worker", lambda: enqueue().get_result(), 3)

def test_ours(jobs):
    report("enqueue and drain", lambda: (enqueue(), jobs.drain().result), 20)
    report("a three-day workflow", lambda: (jobs.run(three_days), jobs.tick("3d").result), 7)
    report("a five-boundary crash proof", lambda: jobs.crash_proof(five_boundaries), 3)
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "pyproject.toml").write_text("[tool.hermetic.database]\n")
        (root / "test_it.py").write_text(SUITE)
        command = [sys.executable, "-m", "pytest", "-q"]
        variables = Outside(os.environ)
        done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        print((root / "figures").read_text(), end="")


if __name__ == "__main__":
    main()
