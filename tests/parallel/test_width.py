"""How wide `hermetic test` runs, and how runs share a machine."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from hermetic.config import Config, DatabaseConfig
from hermetic.errors import HermeticError
from hermetic.parallel import machine, pace, slots, timings, width
from hermetic.parallel.machine import GIB, Budget


@pytest.fixture(autouse=True)
def big_machine(monkeypatch, tmp_path):
    for name in ("HERMETIC_CORES", "HERMETIC_MEMORY", "TEST_DATABASE_URL", pace.VARIABLE):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HERMETIC_CACHE_DIR", str(tmp_path / ".cache"))
    monkeypatch.setenv(slots.VARIABLE, "1")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GIB))


V1 = "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n1:name=systemd:/b"


def v1(quota, memory):
    cpu = {"cpu,cpuacct/cpu.cfs_quota_us": quota, "cpu,cpuacct/cpu.cfs_period_us": 100_000}
    return cpu | {"memory/docker/memory.limit_in_bytes": memory}


@pytest.mark.parametrize(
    ("own", "files", "cores", "gib"),
    [
        (None, {}, 16, 16),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 16, 16),
        ("0::/", {"cpu.max": "150000 100000", "memory.max": 2 * GIB}, 2, 1.5),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "300000 100000"}, 3, 16),
        ("0::/a/b", {"a/memory.high": 8 * GIB, "c/memory.max": GIB}, 16, 6),
        (V1, v1(20_000, 4 * GIB), 1, 3),
        (V1, v1(-1, 2**63 - 4096), 16, 16),
    ],
)
def test_cgroups_limit_the_budget(tmp_path, own, files, cores, gib):
    files = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for name, content in (files | ({"proc/self/cgroup": own} if own else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert machine.budget(tmp_path) == Budget(cores, gib * GIB)


@pytest.mark.parametrize("memory", ["1.5G", "1536m", " 1.5 GiB\r"])
def test_variables_override_the_budget(monkeypatch, memory):
    monkeypatch.setenv("HERMETIC_CORES", "40")
    monkeypatch.setenv("HERMETIC_MEMORY", memory)
    assert machine.budget() == Budget(40, 1.5 * GIB)


@pytest.mark.parametrize("setting", ["CORES=0", "CORES=two", "MEMORY=4", "MEMORY=0G", "MEMORY=-1G"])
def test_a_bad_variable_is_refused(monkeypatch, setting):
    name, content = f"HERMETIC_{setting}".split("=")
    monkeypatch.setenv(name, content)
    with pytest.raises(HermeticError, match=f"X_CONFIG_INVALID: {name} must"):
        machine.budget()


def test_the_probed_pace_is_within_bounds():
    assert 1 <= pace.factor() <= 100


def test_the_width_follows_the_work_and_the_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HERMETIC_CORES", "8")
    monkeypatch.setenv("HERMETIC_MEMORY", "16G")
    config = Config(tmp_path, {"db": DatabaseConfig()})
    names = [f"{folder}/test_{n}.py" for folder, size in [("a", 28), ("b", 2)] for n in range(size)]
    for name in [*names, "env/pyvenv.cfg", "env/lib/test_theirs.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("@pytest.mark.live" * name.startswith("b"))

    def chosen(*arguments, kind=None, shard=None):
        found = width.choose(config, kind, [*arguments], shard)
        return found.count, found.why

    def record(files, size=None):
        timings.record(timings.Timings(tmp_path, {"unit": dict.fromkeys(files, 4)}, 2, size))

    assert chosen() == (3, "only 30 test files with no timings yet")
    assert chosen("b") == chosen(kind="live") == (1, "only 2 test files with no timings yet")
    record(names[:1])
    assert chosen()[0] == 3
    record(names)
    assert chosen() == chosen("--ignore", "b/test_0.py") == (8, "8 cores, for 120.0 s of tests")
    assert chosen("b") == (2, "only 8.0 s of tests")
    assert chosen(shard=(1, 20)) == (1, "only 6.0 s of tests")
    assert chosen("a/test_0.py::one", "a/test_0.py::two") == (1, "one file is selected")
    for option in ("--pdb", "--keep-db", "--hermetic-replay", "-xsv", "--lf"):
        assert chosen(option) == (1, f"{option} was given")
    for standing, why in (("--pdb", "was given"), ("-p no:xdist", "is turned off")):
        (tmp_path / "pytest.ini").write_text(f"[pytest]\naddopts = {standing}")
        assert chosen()[0] == 1
        assert chosen()[1].endswith(why)
    (tmp_path / "pytest.ini").unlink()
    record(names, 4 * GIB)
    assert chosen() == (3, "16 GiB of memory at 5 GiB a worker, for 120.0 s of tests")
    monkeypatch.setenv("TEST_DATABASE_URL", "postgresql://db.test/postgres")
    assert chosen() == chosen(kind="live") == (1, "live tests take turns on an external server")
    assert chosen(kind="unit")[0] == chosen("a")[0] == 3


def test_xdist_is_not_there_unless_it_is_found_or_named(tmp_path, monkeypatch):
    project = Config(tmp_path)
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    assert width.lacks_xdist(project)
    assert not width.lacks_xdist(project, ["-p", "xdist"])


def test_leases_share_cores_and_memory(monkeypatch):
    budget = Budget(4, 3 * GIB)
    first, second = slots.take(2, GIB, budget), slots.take(2, GIB, budget)
    assert (first.count, second.count, slots.take(1, GIB, budget)) == (2, 1, None)
    third = slots.wait(3, GIB, budget, first.close)
    assert third.count == 2
    monkeypatch.delenv(slots.VARIABLE)
    assert slots.take(9, GIB, budget).count == 9  # We are inside a test.
    second.close()
    third.close()


HOLD = """
import sys
from hermetic.parallel import machine, slots
print(slots.take(1, 1, machine.budget()).count, flush=True)
sys.stdin.read()
"""
NESTED = """
import os, subprocess, sys

def test_it():
    assert os.environ["HERMETIC_SLOTS"] == "0"
    bare = {name: to for name, to in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    del bare["HERMETIC_SLOTS"]
    command = [sys.executable, "-m", "hermetic", "test", "--", "inner.py"]
    subprocess.run(command, env=bare, check=True, timeout=100)
"""


def test_a_run_narrows_or_waits_and_takes_over_from_the_dead(project, tmp_path):
    project.configure("[tool.hermetic]\nsandbox = false")
    for number in range(20):
        project.write(f"many/test_{number}.py", "def test_it(): pass")
    project.write("outer.py", NESTED)
    project.write("inner.py", "def test_it(): pass")
    project.environment |= {slots.VARIABLE: "1", "HERMETIC_CACHE_DIR": str(tmp_path / "own")}

    def start(*arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        variables = project.environment | {"HERMETIC_CORES": "1"}
        return subprocess.Popen(
            [sys.executable, *arguments], cwd=project.root, env=variables, **pipes
        )

    with start("-c", HOLD) as holder:
        assert holder.stdout.readline() == "1\n"
        run = project.hermetic("test", HERMETIC_CORES="2").expect(passed=20)
        assert "hermetic: in one process (other runs leave no room for 2)" in run.stdout
        run = project.hermetic("test", "--", "-n0", HERMETIC_CORES="1").expect(passed=20)
        assert "hermetic: workers as pytest's own options say" in run.stdout
        with start("-m", "hermetic", "test", "--", "outer.py") as waiter:
            first = waiter.stdout.readline()
            holder.kill()
            assert "waiting, since other runs hold" in first
            assert "hermetic: in one process (one file is selected)" in waiter.stdout.read()
        assert waiter.returncode == 0


def test_shards_and_isolation_reach_pytest(project):
    project.configure("[tool.hermetic]\nsandbox = false")
    for name in "abcd":
        test = "import sys\ndef test_it(): assert not hasattr(sys, 'ran'); sys.ran = True"
        project.write(f"test_{name}.py", test)
    project.write("pytest.ini", "[pytest]\naddopts = -n 4")
    alone = project.hermetic("test", "--", "test_a.py::test_it").expect(passed=1).stdout
    assert ("in one process" in alone, "workers" in alone) == (True, False)
    run = project.hermetic("test", "--isolate", "--shard", "1/2").expect(passed=2)
    assert "hermetic: 1 worker (only 2 test files with no timings yet)" in run.stdout
