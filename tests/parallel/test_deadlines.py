"""A late test fails at the line where it is stuck, and the tests after it run."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from hermetic.parallel import watchdog

STUCK = """
import asyncio, contextlib, os, signal, threading, time
import psycopg, psycopg2, pytest, uvloop

pytestmark = pytest.mark.deadline(0.3)

def test_sleeping():
    time.sleep(600)  # stuck

def test_looping():
    while True: pass  # stuck

def test_locked():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()  # stuck

async def never():
    await asyncio.Event().wait()  # stuck: awaiting, uvloop

@pytest.mark.asyncio(loop_scope="module")
async def test_awaiting():
    await never()

@pytest.mark.deadline(0)
@pytest.mark.asyncio(loop_scope="module")
async def test_the_loop_is_left_clean():
    assert len(asyncio.all_tasks()) == 1

def test_uvloop():
    uvloop.run(never())

def test_swallowing():
    with contextlib.suppress(BaseException):
        time.sleep(600)  # stuck

@pytest.mark.xfail
def test_expected_to_fail():
    time.sleep(600)  # stuck

def test_fake_files(fs):
    time.sleep(600)  # stuck

def test_own_alarm():
    before = signal.signal(signal.SIGALRM, lambda *_: signal.signal(signal.SIGALRM, before))
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    time.sleep(600)  # stuck

@pytest.fixture
def hangs():
    time.sleep(600)  # stuck: set_up

def test_set_up(hangs): pass

@pytest.fixture
def hangs_later():
    yield
    time.sleep(600)  # stuck: teardown

def test_teardown(hangs_later): pass

def test_trying_again():
    while True:
        with contextlib.suppress(Exception, pytest.fail.Exception):
            time.sleep(600)  # stuck

@pytest.fixture(scope="class")
def wide():
    time.sleep(600)  # stuck: wide

@pytest.fixture(scope="class")
def wide_later():
    yield
    time.sleep(600)  # stuck: wide_teardown

@pytest.fixture(scope="class")
def wide_and_quick(): pass

class TestWide:
    def test_wide(self, wide): pass

    def test_after_a_wide_one(self, wide_and_quick):
        time.sleep(600)  # stuck

    def test_wide_teardown(self, wide_later): pass

@pytest.mark.deadline(1)
def test_psycopg2(db):
    with contextlib.closing(psycopg2.connect(db.url)) as holder:
        holder.cursor().execute("lock notes")
        with contextlib.closing(psycopg2.connect(db.url)) as waiter:
            waiter.cursor().execute("insert into notes values (1)")  # stuck

@pytest.mark.deadline(1)
def test_psycopg(db):
    with psycopg.connect(db.url) as connection:
        connection.execute("select pg_sleep(600)")  # stuck

@pytest.mark.deadline(1)
def test_db(db):
    db.sql("insert into notes values (1)")
    db.sql("select pg_sleep(600)")  # stuck

@pytest.mark.deadline(0)
def test_later(db):
    assert db.value("select count(*) from notes") == 0
"""


def findings(project):
    return json.loads((project.root / "report.json").read_text())["findings"]


def test_each_way_to_be_stuck_names_its_line(project):
    project.schema("create table notes (id int);")
    path = project.write("test_it.py", STUCK)
    project.write("conftest.py", "from hermetic.plugin import deadlines\ndeadlines.WIDER = 1")
    wanted, name = {}, None
    for number, line in enumerate(STUCK.splitlines(), 1):
        name = found[1] if (found := re.search(r"def test_(\w+)", line)) else name
        if found := re.search(r"# stuck(?:: (.*))?", line):
            wanted |= dict.fromkeys((found[1] or name).split(", "), f"{path}:{number}")
    project.plugins("asyncio", "fakefs")
    run = project.pytest(
        *("--hermetic-report=report.json", "-o", "asyncio_default_fixture_loop_scope=function"),
        HERMETIC_TEST_PACE="1",
    )
    late = [finding for finding in findings(project) if finding["code"] == "X_TEST_TIMEOUT"]
    assert {re.search(r"::test_(\w+)", f["cause"])[1]: f["at"] for f in late} == wanted, run.output
    run.expect(passed=4, failed=14, errors=4)
    assert "the fixture wide of test_it.py::TestWide::test_wide outlasted" in run.stdout


def test_what_is_not_charged_to_a_test(project):
    project.configure("[tool.hermetic]\nsandbox = false\ndeadline = 0.5")
    project.write("features/slow.py", "import time; time.sleep(0.8)")
    project.write(
        "test_it.py",
        """
        import bdb, signal, time, pytest, hermetic
        from hermetic.plugin import deadlines

        @pytest.fixture(scope="class")
        def wide():
            time.sleep(0.8)
            yield
            time.sleep(0.8)

        class TestWide:
            def test_wide(self, wide): pass

        def test_first_import():
            hermetic.__path__.append("features")
            import hermetic.slow as _

        def test_allowed(request):
            deadlines.allow(request.node, 60)
            time.sleep(0.8)

        def test_debugger():
            bdb.Bdb().runcall(time.sleep, 0.8)

        @pytest.mark.deadline(0.1)
        def test_paced():
            assert signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
            time.sleep(0.3)

        def test_a_configured_deadline_is_literal():
            time.sleep(5)

        @pytest.mark.deadline("soon")
        def test_bad_marker(): pass
        """,
    )
    project.pytest("--hermetic-report=report.json").expect(passed=5, failed=1, errors=1)
    literal, marker = findings(project)
    assert literal["cause"].endswith("is_literal outlasted its deadline of 0.5 s")
    assert marker["fix"] == "write @pytest.mark.deadline(30)"


@pytest.mark.parametrize(("timeout", "defaults"), [("", [5, 60, 0]), ("30", [0, 0, 0])])
def test_the_defaults_give_way_to_another_timeout_plugin(project, timeout, defaults):
    project.configure("[tool.hermetic]\nsandbox = false")
    project.write(
        "timeout.py",
        """
        def pytest_addoption(parser): parser.addini("timeout", "")
        def pytest_configure(config): config.addinivalue_line("markers", "timeout: its own")
        """,
    )
    project.write(
        "test_it.py",
        f"""
        import pytest
        from hermetic.parallel.watchdog import SECONDS

        marks = [(), pytest.mark.e2e, pytest.mark.timeout(9)]

        @pytest.mark.parametrize("s", [pytest.param(s, marks=m) for s, m in zip({defaults}, marks)])
        def test_it(pytestconfig, s):
            assert pytestconfig.pluginmanager.get_plugin("hermetic-deadlines").cells[SECONDS] == s
        """,
    )
    project.pytest("-p", "timeout", "-o", f"timeout={timeout}").expect(passed=3)


NATIVE = """
import ctypes, pytest

@pytest.mark.deadline(0.1)
def test_native():
    libc = ctypes.PyDLL(None)
    libc.pthread_mutex_init(mutex := ctypes.create_string_buffer(128), None)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)

def test_later(): pass
"""


def test_native_code_that_holds_the_interpreter_is_killed_and_named(project):
    project.configure("[tool.hermetic]\nsandbox = false")
    path = project.write("test_é.py", NATIVE)
    run = project.hermetic("test", "--json", HERMETIC_TEST_PACE="1").refused("X_TEST_TIMEOUT")
    [finding] = run.json["findings"]
    assert finding["cause"].startswith("test_é.py::test_native outlasted")
    assert finding["at"] == f"{path}:9"

    run = project.hermetic("test", "--workers", "2", HERMETIC_TEST_PACE="1")
    assert run.status == 1
    assert f"at: {path}:9" in run.output


DEAF = """
import faulthandler, signal, sys, time
faulthandler.register(signal.SIGVTALRM, open(sys.argv[1], "a"), all_threads=False)
print(flush=True); time.sleep(600)
"""


def test_the_watchdog_kills_a_process_that_ignores_it(project, monkeypatch):
    script, report = project.write("deaf.py", DEAF), project.root / "report.json"
    nowhere = {"host": str(project.root), "port": 1, "name": "a", "user": "a", "password": ""}
    settings = json.dumps({"path": [], "report": str(report), "databases": [nowhere]})
    paths = [project.write("board", "\0" * watchdog.SIZE + settings), project.write("dump", "")]
    files = [os.open(path, os.O_RDWR) for path in (*paths, project.write("stderr", ""))]
    board = watchdog.Board(*files[:2])
    monkeypatch.setenv("HERMETIC_TEST_PACE", "2")
    monkeypatch.setattr(watchdog, "_GRACE", 2)
    with subprocess.Popen([sys.executable, script, paths[1]], stdout=subprocess.PIPE) as deaf:
        deaf.stdout.readline()
        for cell in (watchdog.TURN, watchdog.RUNNING, watchdog.PACED):
            board.cells[cell] = 1
        board.cells[watchdog.SECONDS], board.cells[watchdog.PID] = 0.1, deaf.pid
        monkeypatch.setattr(os, "getppid", lambda: deaf.poll() or deaf.pid)  # As if its child.
        watchdog.Watchdog(board, files[2], deaf.pid).run()
    for file in files:
        os.close(file)
    assert deaf.returncode == -signal.SIGKILL
    [finding] = findings(project)
    assert "0.1 s times this machine's pace of 2, and could not be" in finding["cause"]
    assert f"at: {script}:4" in (project.root / "stderr").read_text()


def test_a_watchdog_whose_parent_died_before_it_started_ends(project):
    board = project.write("board", "\0" * watchdog.SIZE)
    with board.open("r+") as file:
        arguments = map(str, (file.fileno(), file.fileno(), 2, os.getppid()))
        command = [sys.executable, "-I", "-S", watchdog.__file__, *arguments]
        subprocess.run(command, pass_fds=[file.fileno()], check=True, timeout=60)


def test_a_bad_pace_is_refused(project):
    project.configure("[tool.hermetic]\nsandbox = false")
    project.pytest(HERMETIC_TEST_PACE="fast").refused("X_CONFIG_INVALID")
