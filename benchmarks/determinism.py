"""What the clock, the seeds and the leak guard add to a test, beside their peers."""

import tempfile
from pathlib import Path

from workload import median, per_test, report, rounds, write_project

ROUNDS = rounds(5)
TEST = """
import pytest

@pytest.mark.parametrize("n", range({tests}))
def test_it(n): pass
"""
MODULES = """
import sys, types
for n in range({modules} - len(sys.modules)):
    sys.modules[f"m{{n}}"] = module = types.ModuleType(f"m{{n}}")
    vars(module).update(dict.fromkeys(map("a{{}}".format, range(20))))
"""
FREEZE = """
import {0}

@pytest.fixture(autouse=True)
def frozen():
    with {0}.{1}("2030-01-07T09:00:00+00:00", tick=False):
        yield
"""
# For each: its pyproject.toml, conftest, plugins and number of tests.
SUITES = {
    "bare": ("", "", (), 2000),
    "hermetic": ("[tool.hermetic]", "", ("hermetic.plugin",), 2000),
    "with a database": (None, "", ("hermetic.plugin",), 2000),
    "time-machine": ("", FREEZE.format("time_machine", "travel"), ("pytest_randomly",), 2000),
    "freezegun": ("", FREEZE.format("freezegun", "freeze_time"), (), 100),
}


def main():
    for modules in (5000, 500):
        times = {name: [] for name in SUITES}
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(ROUNDS):
                for name, (settings, fixtures, plugins, tests) in SUITES.items():
                    write_project(root := Path(folder, name), "create table t (id serial)")
                    if settings is not None:
                        (root / "pyproject.toml").write_text(settings)
                    conftest = fixtures + MODULES.format(modules=modules)
                    times[name].append(per_test(root, conftest, TEST.format(tests=tests), plugins))
        added = {name: median(taken) - median(times["bare"]) for name, taken in times.items()}
        ours = added["hermetic"]
        report(f"added to an empty test, {modules:,} modules", ours, "ms", "at most 0.25")
        report("  with a database, its clock, seed and reset", added["with a database"], "ms")
        report("  by time-machine and pytest-randomly", added["time-machine"], "ms")
        report("    that over ours", added["time-machine"] / ours, "x", "at least 1")
        report("  by freezegun", added["freezegun"], "ms")
        report("    that over ours", added["freezegun"] / ours, "x", "at least 10")
