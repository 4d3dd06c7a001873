import json
import os
import signal
from collections import defaultdict

import pytest

from hermetic.parallel import timings

NOTING = """
import os

import pytest

@pytest.fixture(autouse=True)
def noted(request):
    with open("ran.txt", "a") as file:
        file.write(f"{os.getpid()} {request.node.nodeid}\\n")
"""


def many(count, body="pass"):
    return f"""
import os, pytest, sys, time

@pytest.mark.parametrize("n", range({count}))
def test_it(n):
    {body}
"""


@pytest.fixture
def plain(project):
    project.configure("[tool.hermetic]\nsandbox = false")
    project.write("conftest.py", NOTING)
    return project


def ran(project):
    """Each process's tests, in order. No test may have run twice."""
    path = project.root / "ran.txt"
    lines = [line.split(" ") for line in path.read_text().splitlines()]
    path.unlink()
    assert len({name for _, name in lines}) == len(lines)
    processes = defaultdict(list)
    for pid, name in lines:
        processes[pid].append(name)
    return processes


def holders(processes, start):
    return {pid for pid, names in processes.items() if any(n.startswith(start) for n in names)}


def report(project):
    return json.loads((project.root / "report.json").read_text())


def test_slow_files_go_first_and_a_long_one_is_split_unless_it_shares_fixtures(plain, monkeypatch):
    monkeypatch.setenv("HERMETIC_CACHE_DIR", plain.environment["HERMETIC_CACHE_DIR"])
    shared = '\n@pytest.fixture(scope="{}", autouse=True)\ndef shared(): pass\n'
    plain.write("test_big.py", many(200))
    plain.write("test_module.py", many(60) + shared.format("module"))
    plain.write(
        "test_class.py",
        "import pytest\nclass TestIt:\n    @pytest.mark.parametrize('n', range(60))\n"
        "    def test_it(self, n): pass\n" + shared.format("class"),
    )
    plain.write("test_slow.py", many(1))
    plain.pytest("-n2").expect(passed=321)
    processes = ran(plain)
    assert [len(holders(processes, f"test_{n}")) for n in ("big", "module", "class")] == [2, 1, 1]
    saved = timings.load(plain.root)
    assert len(saved.files("unit")) == 4
    assert saved.startup > 0
    assert saved.worker_size > 2**23

    timings.record(timings.Timings(plain.root, {"unit": {"test_slow.py": 500}}))
    plain.pytest("-n2", "-k", "not test_big").expect(passed=121)
    assert ["test_slow.py::test_it[0]"] in ran(plain).values()
    assert timings.load(plain.root).seconds("unit", ["test_slow.py"]) == 500


def test_a_chosen_dist_mode_is_kept_and_still_names_a_death(plain):
    plain.write("test_it.py", many(2, "n and os._exit(0)"))
    run = plain.pytest("-n1", "--dist=load", "-v", "--max-worker-restart=0")
    run.expect(passed=1, failed=1).refused("X_WORKER_DIED")
    assert "via LoadScheduling" in run.stdout


def test_a_death_names_its_test_and_the_rest_run_on_a_new_database(project):
    project.schema("create table notes (id int primary key)", 'reset = "module"')
    project.write("conftest.py", NOTING)
    project.write(
        "test_dies.py",
        """
        import os, time

        def test_before(): pass

        def test_dies(db):
            db.sql("insert into notes values (1)")
            if not (child := os.fork()):
                time.sleep(1000)
            open("child", "w").write(str(child))
            os.kill(os.getpid(), 9)

        def test_after(db):
            db.sql("insert into notes values (1)")
        """,
    )
    project.write("test_leans.py", many(30))
    command = project.pytest_command("-n2", "--hermetic-report=report.json")
    try:
        # To a file, since the forked child keeps the run's stderr open.
        run = project.run(["sh", "-c", '"$@" 2>stderr.txt', "sh", *command])
    finally:
        os.kill(int((project.root / "child").read_text()), signal.SIGKILL)
    run.expect(passed=32, failed=1).refused("X_WORKER_DIED")
    assert len(holders(ran(project), "test_leans")) == 1
    told = report(project)
    assert [(f["code"], f["at"]) for f in told["findings"]] == [
        ("X_WORKER_DIED", "test_dies.py::test_dies")
    ]
    assert (told["selected"], told["finished"], told["counts"]["failed"]) == (33, 33, 1)


def test_deaths_do_not_use_up_the_workers_unless_a_limit_is_given(plain):
    plain.write("test_it.py", many(6, "n == 5 or os._exit(1)"))
    plain.pytest("-n1").expect(passed=1, failed=5)
    run = plain.pytest("-n1", "--max-worker-restart=0", "--hermetic-report=report.json")
    run.expect(failed=1, errors=1).refused("X_TESTS_NOT_RUN")
    assert report(plain)["finished"] == 1


def test_a_plugin_can_run_a_test_again_after_a_death(plain):
    plain.write(
        "conftest.py",
        """
        def pytest_handlecrashitem(crashitem, report, sched):
            (sched.config.rootpath / "died").touch()
            sched.mark_test_pending(crashitem)
        """,
    )
    plain.write("test_it.py", many(1, "os.path.exists('died') or os._exit(1)"))
    plain.pytest("-n1").expect(passed=1, failed=1)


@pytest.mark.parametrize(
    ("name", "code", "passed", "words"),
    [
        ("test_b.py", "os._exit(0)", 0, "while collecting test_b.py"),
        (
            "conftest.py",
            "def pytest_sessionfinish(session):\n"
            "    hasattr(session.config, 'workerinput') and os._exit(0)",
            1,
            "outside any test",
        ),
    ],
    ids=["collecting", "finishing"],
)
def test_a_death_outside_a_test_is_red(plain, name, code, passed, words):
    plain.write("test_a.py", many(1))
    plain.write(name, f"import os\n{code}")
    run = plain.pytest("-d", "--tx=popen").expect(passed=passed, errors=1).refused("X_WORKER_DIED")
    assert words in run.stdout


def test_workers_that_collect_different_tests_are_red(plain):
    plain.write("test_it.py", many(1).replace("range(1)", "[os.getpid()]"))
    plain.pytest("-n2").expect(passed=1, errors=1).refused("X_WORKERS_DISAGREE")


def test_a_worker_that_outgrows_its_share_ends_and_is_replaced_between_files(plain):
    plain.write(
        "test_a.py",
        many(9, "n or grow()")
        + """
def grow():
    sys.kept = b"x" * 200_000_000
    with open("pid", "w") as file:
        file.write(str(os.getpid()))
""",
    )
    plain.write(
        "test_b.py",
        many(3, "assert ended()")
        + """
def ended():
    import pathlib, psutil
    old = psutil.Process(int(pathlib.Path("pid").read_text()))
    return any(old.status() == "zombie" or time.sleep(0.05) for _ in range(200))
""",
    )
    plain.write("test_c.py", many(2))
    plain.pytest("-n1", "--hermetic-memory=150000000").expect(passed=14)
    assert [len(names) for names in ran(plain).values()] == [9, 5]


def test_isolation_gives_each_file_a_process_that_imported_no_other(project):
    project.configure("[tool.hermetic]")
    project.write("conftest.py", NOTING)
    alone = 'assert [m for m in sys.modules if m.startswith("test_")] == [__name__]'
    for name in "abc":
        project.write(f"tests/test_{name}.py", many(3, alone))
    chosen = ["tests/test_a.py::test_it[1]", "tests/test_b.py", "tests/test_c.py"]
    run = project.pytest("--hermetic-isolate", "--hermetic-report=report.json", *chosen)
    run.expect(passed=7)
    assert sorted(map(len, ran(project).values())) == [1, 3, 3]
    assert report(project)["finished"] == report(project)["total"] == 7
    project.pytest("--hermetic-isolate", PYTEST_ADDOPTS="-p hermetic").refused("X_CONFIG_INVALID")


def test_each_process_says_what_it_is_doing(plain):
    (folder := plain.root / "doing").mkdir()
    plain.write(
        "test_it.py",
        """
        import os, pathlib

        def doing():
            return pathlib.Path("doing", str(os.getpid())).read_text().splitlines()[0]

        assert doing() == "test_it.py"

        def test_it():
            assert doing() == "test_it.py::test_it"
        """,
    )
    plain.pytest("-n1", HERMETIC_DOING=str(folder)).expect(passed=1)
    assert [path.read_text() for path in folder.iterdir()] == ["", ""]
