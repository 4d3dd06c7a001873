"""The coverage floor: what is measured, in which processes, and how it is judged."""

import sys

import pytest

from hermetic import HermeticError, config
from hermetic.verify.coverage import floor, maps, outlines, recorder, settings

GATE = "[tool.hermetic.verify]\ncoverage = {{ {} }}\n"
FULL = "lines = 100, functions = 100"
WAYS = """
import os, signal, sys
from sqlalchemy import text

async def route(engine):
    async with engine.connect() as connection:
        found = await connection.scalar(text("select 1"))
        found += 1
    return found

def in_thread():
    return (
        1
    )

def in_fork():
    os._exit(0)

def killed():
    os.kill(os.getpid(), signal.SIGKILL)

def endless():
    endless()

def after_the_limit():
    return 1

if __name__ == "__main__":
    killed()
"""
TESTS = """
import asyncio, os, subprocess, sys, threading
import pytest
from sqlalchemy.ext.asyncio import create_async_engine
from shop import ways

def test_query():
    async def query():
        engine = create_async_engine("postgresql+asyncpg:" + os.environ["DATABASE_URL"].split(":", 1)[1])
        assert await ways.route(engine) == 2
        await engine.dispose()
    asyncio.run(query())

def test_thread():
    thread = threading.Thread(target=ways.in_thread)
    thread.start()
    thread.join()

@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fork():
    os.waitpid(os.fork() or ways.in_fork(), 0)

def test_child(tmp_path):
    (tmp_path / "link.py").symlink_to(ways.__file__)
    done = subprocess.run([sys.executable, "link.py"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr, os.listdir(tmp_path)) == (-9, b"", ["link.py"])

def test_limit():
    with pytest.raises(RecursionError):
        ways.endless()

def test_after_the_limit():
    assert ways.after_the_limit()
"""


def unit(run):
    return next(step for step in run.json["data"]["steps"] if step["name"] == "unit")


def stated(project, keys):
    project.configure(GATE.format(keys))
    return settings.read(config.load(project.root))


def test_every_way_to_run_code_is_measured(project):
    project.schema("create table t (id int);", GATE.format(FULL))
    project.write("shop/__init__.py", "")
    project.write("shop/ways.py", WAYS)
    project.write("shop/early.py", "def pytest_addoption():\n    pass\n")
    project.write("tests/test_ways.py", TESTS)
    options = project.environment["PYTEST_ADDOPTS"] + " -p shop.early"
    run = project.hermetic("verify", "--only", "unit", "--json", PYTEST_ADDOPTS=options)
    assert run.status == 0, run.output
    assert unit(run)["note"] == "6 tests, lines 100.0%, functions 100.0%"


def test_unloaded_files_count_and_shards_give_the_same_figure(project):
    project.configure(
        "[tool.hermetic]\nsandbox = false\n"
        + GATE.format('lines = 95, functions = 95, exclude = { "shop/vendor" = "not ours" }')
        + '[tool.coverage.run]\nomit = ["shop/unloaded.py"]\n'
        + '[tool.coverage.report]\nexclude_also = ["def debug"]\nomit = ["shop/unloaded.py"]\n'
    )
    project.write("shop/vendor/theirs.py", "x = 1\n")
    project.write("shop/unloaded.py", "a = 1\nb = 2\n")
    code = "".join(f"def f{n}():\n    return {n}\n" for n in range(4))
    project.write("shop/used.py", code + "def debug():\n    pass\ndef short(): return 1\n")
    tests = "".join(f"def test_{n}():\n    used.f{n}()\n" for n in range(4))
    project.write("tests/test_used.py", "from shop import used\n" + tests)
    run = project.hermetic("verify", "--only", "unit", "--json")
    assert unit(run)["note"] == "4 tests, lines 81.8%, functions 80.0%, excluded lines 2"
    lines, functions = run.json["findings"]
    assert (run.status, lines["code"]) == (1, "X_COVERAGE_BELOW_FLOOR")
    assert "shop/unloaded.py: 2 of 2 missed, at 1-2" in lines["cause"]
    assert functions["at"] == "shop/used.py:11"

    for n in (1, 2):
        part = project.hermetic("verify", "--only", "unit", "--shard", f"{n}/2", "--json")
        assert (part.status, unit(part)["note"]) == (0, "2 tests"), part.output
        project.write(f"{n}.json", part.stdout)
    merged = project.hermetic("verify", "merge", "1.json", "2.json", "--json")
    assert unit(merged) | {"ms": 0} == unit(run) | {"ms": 0}
    assert "shop/vendor: not ours" in project.hermetic("doctor").stdout


def test_a_process_that_records_nothing_and_a_file_that_is_no_python_are_red(project):
    project.configure("[tool.hermetic]\nsandbox = false\n" + GATE.format(FULL))
    project.write("shop/broken.py", "def {{ name }}():\n")
    project.write("conftest.py", "import sys\ndel sys.modules['_hermetic_recorder']\n")
    project.write("test_it.py", "def test_it():\n    pass\n")
    lost, broken = project.hermetic("verify", "--only", "unit", "--json").json["findings"]
    assert "coverage is not being recorded" in lost["cause"]
    assert (broken["code"], broken["at"]) == ("X_COVERAGE_UNMEASURED", "shop/broken.py")


@pytest.mark.parametrize(
    "start",
    [
        "import late; late.called()",
        "t = Thread(target=__import__, args=['late']); t.start(); t.join(); import late; late.called()",
        "FunctionType(compile(open('late.py').read(), 'late.py', 'exec').co_consts[0], {})()",
    ],
    ids=["imported", "imported by a thread", "unpickled"],
)
def test_tracing_waits_for_the_first_source_and_misses_none(project, start):
    project.write("late.py", "def called():\n    return 1\n")
    before = "import sys; from threading import Thread; from types import FunctionType"
    command = [sys.executable, "-c", f"{before}; assert not sys.gettrace(); {start}"]
    with maps.shared(project.root, ["late.py"]) as shared:
        alone = {"PYTHONPATH": "", recorder.VARIABLE: ""}
        assert project.run(command, **shared.variables(alone)).output == ""
        ran, entered = shared.read()["late.py"]
    assert (ran[-1], entered) == (2, [1])


def test_a_child_marks_each_gates_map_and_keeps_its_own_start_up(project, monkeypatch):
    monkeypatch.chdir(project.root)
    source = """\
        import functools
        @functools.cache
        def called(
            x,
        ):
            if (
                x
            ):
                return 1
            return 2
        def unstarted():
            yield 1
        def stub():
            "Nothing to run."
        called(1), unstarted().close()
    """
    path = project.write("main.py", source)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    project.write("own/sitecustomize.py", "print('theirs')")
    project.write("own/outer.py", "import runpy\nrunpy.run_path('main.py')\n")
    with (
        maps.shared(project.root, ["own/outer.py", "main.py"]) as outer,
        maps.shared(project.root, ["main.py"]) as inner,
    ):
        variables = project.environment | {"PYTHONPATH": "own"}
        for each in (outer, inner):
            variables |= each.variables(variables)
        run = project.run([sys.executable, "-Xdev", "own/outer.py"], **variables)
        assert (run.status, run.output) == (0, "theirs\n")
        marks = inner.read()["main.py"]
        assert outer.read() == {"own/outer.py": ([1, 2], []), "main.py": marks}
    measured = outlines.read(project.root, ["main.py"])["main.py"].measure(marks)
    assert set(measured["lines"][0]) - set(measured["lines"][1]) == {10, 12}
    assert measured["functions"] == ([2, 11], [2])
    assert project.run([sys.executable, "main.py"], **variables).output == "theirs\n"

    project.write(".coveragerc", "[report]\nexclude_also = (\n")
    with pytest.raises(HermeticError, match="X_CONFIG_INVALID"):
        outlines.read(project.root, ["main.py"])


@pytest.mark.parametrize(
    ("keys", "covered", "code", "words"),
    [
        ("lines = 95, functions = 95", 9500, None, "lines 95.0%"),
        ("lines = 95, functions = 95", 9499, "BELOW_FLOOR", "lines 94.9%|94.99% of|cover 1 more"),
        ("lines = 95, functions = 95", 0, "BELOW_FLOOR", "pip install -e"),
        ("lines = 95.2, functions = 95", 9520, None, "lines 95.2%"),
        ("lines = 95, functions = 95", 10000, None, "lines 100.0%"),
        ("lines = 80, functions = 95, reason = 'new'", 8150, None, "lines 81.5%"),
        ("lines = 80, functions = 95, reason = 'new'", 8151, "FLOOR_STALE", "lines = 81 "),
        ("lines = 80, functions = 95", 8000, "FLOOR_UNSTATED", "needs a reason"),
        ("lines = 95", 9900, "FLOOR_UNSTATED", "{ lines = 95, functions = 95 }"),
        ("", 6750, "FLOOR_UNSTATED", "{ lines = 67, functions = 95, reason = "),
    ],
)
def test_the_floor(project, keys, covered, code, words):
    lines = list(range(1, 10001))
    shard = {"a.py": {"lines": (lines, lines[:covered]), "functions": ([1], [1])}}
    outcome = floor.judge(stated(project, keys), [shard])
    assert [error.code for error in outcome.findings] == ([f"X_COVERAGE_{code}"] if code else [])
    said = f"{outcome.note} {outcome.findings}"
    assert all(word in said for word in words.split("|")), said
    if code == "FLOOR_UNSTATED":
        followed = stated(project, outcome.findings[0].fix.partition("{")[2].rstrip("}"))
        assert not floor.judge(followed, [shard]).findings


def test_the_ten_worst_files_are_listed_and_no_source_is_red(project):
    files = {
        f"{n}.py": {"lines": (list(range(2 * n)), list(range(0, 2 * n, 2))), "functions": ([], [])}
        for n in range(12)
    }
    [error] = floor.judge(stated(project, FULL), [files]).findings
    listed = error.cause.splitlines()[1:]
    assert [line.partition(".")[0] for line in listed] == [str(n) for n in range(11, 1, -1)]
    assert listed[0].endswith("13, 15, ...")
    [error] = floor.judge(stated(project, FULL), [{"0.py": files["0.py"]}]).findings
    assert error.code == "X_COVERAGE_UNMEASURED"


def test_which_files_are_source(project):
    own = ["app.py", "shop/scripts/load.py", "shop/views.py"]
    others = ["conftest.py", "manage.py", "scripts/x.py", "shop/tests.py", "shop/tests/helpers.py"]
    others += ["shop/migrations/0001.py", "alembic/env.py", "shop/wsgi.py", "shop/a.txt"]
    assert stated(project, "").measured(own + others) == own
    chosen = stated(project, "source = ['./shop/'], exclude = { '*/v*.py' = 'generated' }")
    assert chosen.measured(own + others) == ["shop/scripts/load.py", "shop/wsgi.py"]


@pytest.mark.parametrize(
    "keys",
    ["lines = 101", "lines = nan", "line = 95", "source = ['absent']", "exclude = { a = '' }"],
)
def test_bad_settings(project, keys):
    with pytest.raises(HermeticError, match="X_CONFIG_INVALID"):
        stated(project, keys).measured(["a.py"])
