"""Two workers beside one, and whether a very long suite slows or grows as it goes."""

import json
import tempfile
from itertools import pairwise
from pathlib import Path

from workload import SEED, median, report, run_pytest, schema, write_project

_COMPUTES = """
import pytest

@pytest.mark.parametrize("n", range({count}))
def test_it(db, n):
    db.sql("insert into t1 (parent_id, name) values (1, 'a name')")
    assert sum(number * number for number in range({work})) >= 0
"""

_BARE = """
import pytest

@pytest.fixture
def db(): pass

@pytest.mark.parametrize("n", range(100))
def test_it(db, n): pass
"""

# Each thousandth test notes the time, this process's CPU time and memory, and its servers' memory.
_SAMPLER = """
import itertools, json, time
import psutil

tests, samples = itertools.count(1), []

def pytest_runtest_logfinish():
    if next(tests) % 1000 == 0:
        own = psutil.Process()
        children = sum(child.memory_full_info().pss for child in own.children(recursive=True))
        samples.append((time.perf_counter(), time.process_time(), own.memory_info().rss, children))

def pytest_sessionfinish():
    with open("samples.json", "w") as file:
        json.dump(samples, file)
"""


def write_suite(root, counts, work):
    write_project(root, schema(20) + SEED)
    for number, count in enumerate(counts):
        (root / f"test_{number}.py").write_text(_COMPUTES.format(count=count, work=work))


def run(root, *arguments, plugins=("hermetic", "xdist")):
    return run_pytest(root, plugins, *arguments) / 1000


def two_workers():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_suite(root, [400, *[20] * 10], work=1_000_000)  # One file is most of the suite.
        run(root, "test_1.py")
        one, two = run(root, "-n0"), run(root, "-n2")
    report("600 tests that compute, in one process", one, "s")
    report("  on two workers", two, "s")
    report("    the gain", one / two, "x", "at least 1.6")


def samples(root):
    return zip(*json.loads((root / "samples.json").read_text()), strict=True)


def long_suite():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_suite(root, [100] * 200, work=0)
        (root / "conftest.py").write_text(_SAMPLER)
        run(root)
        wall, cpu, own, servers = samples(root)
        for path in root.glob("test_*.py"):
            path.write_text(_BARE)
        run(root, plugins=())
        _, _, bare, _ = samples(root)
    for name, clock in (("time", wall), ("CPU time", cpu)):
        each = [after - before for before, after in pairwise(clock)]
        report(f"{name} of an early test among 20,000", median(each[:5]), "ms")
        report("  of a late one, over that", median(each[-5:]) / median(each[:5]), "x", "about 1")
    for name, sizes in (("pytest's", own), ("its servers'", servers)):
        report(f"{name} memory after 1,000 tests", sizes[0] / 2**20, "MiB")
        report("  after 10,000", sizes[9] / 2**20, "MiB")
        report("  after 20,000", sizes[-1] / 2**20, "MiB")
    grown = (own[-1] - own[0]) / (bare[-1] - bare[0])
    report("pytest's growth, over that of bare pytest", grown, "x", "at most 1")


def main():
    two_workers()
    long_suite()
