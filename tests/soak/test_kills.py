"""Whatever is killed and whenever, nothing goes green, hangs, stays behind or gets out."""

import json
import runpy
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

TESTS = Path(__file__).parents[1]


@pytest.mark.in_full
@pytest.mark.parametrize("seed", range(5))
def test_forty_kills(environment, tmp_path, seed):
    offline = runpy.run_path(str(TESTS.parent / "scripts/offline.py"))["prefix"]()
    command = [*offline, sys.executable, "-m", "soak.rounds", tmp_path, str(seed), "40"]
    done = subprocess.run(command, cwd=TESTS, env=environment, stdout=subprocess.PIPE, check=True)
    runs = [json.loads(line) for line in done.stdout.splitlines()]
    assert [run for run in runs if run["faults"]] == []
    assert sum(len(run["killed"]) for run in runs) >= 40


SUPERVISOR = """
import os, pathlib

def kill_the_supervisor():
    for child in pathlib.Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        if b"kernel.supervisor" in pathlib.Path(f"/proc/{child}/cmdline").read_bytes():
            os.kill(int(child), 9)
            os.waitid(os.P_PID, int(child), os.WEXITED | os.WNOWAIT)
"""


def test_a_controller_ends_without_its_supervisor(project):
    project.configure("[tool.hermetic.database]")
    project.write("conftest.py", f"{SUPERVISOR}\npytest_sessionfinish = kill_the_supervisor")
    project.write("test_it.py", "def test_it(): assert False")
    project.pytest("-n1").expect(failed=1)


EARLY = """
import select
from hermetic.network.kernel.launch import Supervisor

def seal(self, folder, seal=Supervisor.seal):
    select.select([self._channel], [], [])
    if os.environ["WHEN"] == "before it speaks":
        self._channel.recv(1000)
    kill_the_supervisor()
    seal(self, folder)

Supervisor.seal = seal
"""


@pytest.mark.parametrize("when", ["before it speaks", "before it is handed the filter"])
def test_a_supervisor_killed_at_the_start_does_not_weaken_the_seal(project, when):
    project.configure("[tool.hermetic]")
    project.write("early.py", SUPERVISOR + EARLY)
    project.write("test_it.py", "def test_it(): pass")
    project.pytest("-p", "early", WHEN=when).refused("X_TEST_SEAL_LOST")


@pytest.mark.in_full
def test_playwright_leaves_nothing_even_if_its_driver_is_killed(project):
    project.configure("[tool.hermetic]")
    project.write(
        "test_it.py",
        """
        import pathlib, psutil

        def test_first(page):
            pass

        def test_kills(page):
            [driver] = [p for p in psutil.Process().children() if "run-driver" in p.cmdline()]
            stuck = driver.children(recursive=True)
            pathlib.Path("stuck").write_text(" ".join(str(p.pid) for p in stuck))
            for process in stuck:
                process.suspend()
            driver.kill()
            page.goto("about:blank")

        def test_last(page):
            pass
        """,
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        run = project.pytest(TMPDIR=scratch).expect(passed=2, failed=1)
        assert (list(Path(scratch).iterdir()), run.stderr) == ([], "")
    for pid in (project.root / "stuck").read_text().split():
        with suppress(psutil.NoSuchProcess):
            assert psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE


def test_a_worker_that_dies_as_it_starts(project):
    project.configure("[tool.hermetic]")
    run = project.pytest("-d", "--tx", "popen//python=false", "-W", "ignore::ResourceWarning")
    run.refused("X_WORKER_DIED")


@pytest.mark.in_full
def test_a_stuck_browser_does_not_hold_up_the_report(project):
    project.configure("[tool.hermetic]")
    project.write(
        "test_it.py",
        """
        import psutil

        def test_sticks(page):
            [driver] = [p for p in psutil.Process().children() if "run-driver" in p.cmdline()]
            for process in driver.children(recursive=True):
                process.suspend()
            assert False

        def test_next(page):
            pass
        """,
    )
    run = project.pytest(HERMETIC_TEST_PACE="1").expect(passed=1, failed=1)
    assert "X_BROWSER_CRASHED" in run.output
