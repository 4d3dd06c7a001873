"""The test steps, and each way in which a suite might pass without having run."""

import json

import pytest

from hermetic import config
from hermetic.verify.steps import suites

INCOMPLETE = "X_VERIFY_SUITE_INCOMPLETE"
FLOOR = "[tool.hermetic.verify]\ncoverage = { lines = 95, functions = 95 }\n"
TESTS = """
import os, pathlib, signal, sys
import pytest

with pathlib.Path("../starts").open("a") as starts:
    starts.write("x")

def test_first():
    pass

def test_second():
    exec(os.environ.get("FAULT", ""))

def test_slow():
    pass

@pytest.mark.job
def test_job():
    pytest.skip("no queue")
"""


@pytest.fixture
def suite(project):
    project.configure("[tool.hermetic]\nsandbox = false\n")
    project.write("tests/test_it.py", TESTS)
    return project


def verify(project, only="unit", *arguments, **variables):
    run = project.hermetic("verify", "--json", "--only", only, *arguments, **variables)
    steps = {step["name"]: step for step in run.json["data"]["steps"]}
    assert run.status == bool(run.json["findings"]), run.output
    return steps, run.json["findings"]


def commit_options(project, options):
    path = project.root / "pyproject.toml"
    path.write_text(path.read_text().replace("-p no:cacheprovider", options))


def test_what_did_not_run_is_counted_and_an_empty_type_starts_no_pytest(suite):
    commit_options(suite, "-k 'not slow'")
    suite.write("tests/test_absent.py", "import pytest\npytest.importorskip('absent')\n")
    steps, findings = verify(suite, "unit,contract,job,e2e")
    assert not findings
    assert [step["status"] for step in steps.values()] == ["passed", *["skipped"] * 3]
    assert steps["unit"]["note"] == "2 tests, 1 deselected, 1 file skipped, no source to measure"
    assert steps["job"]["note"].startswith("no job tests ran, 1 skipped")
    assert (suite.root.parent / "starts").read_text() == "xx"


@pytest.mark.parametrize(
    ("fault", "code", "cause"),
    [
        ("assert 1 == 2", "X_TEST_FAILED", "AssertionError"),
        ("pytest.exit('enough', returncode=0)", INCOMPLETE, "finished 1 of 3"),
        ("os._exit(0)", INCOMPLETE, "exited with 0 and left no report"),
        ("os.kill(os.getpid(), signal.SIGKILL)", INCOMPLETE, "killed by signal 9"),
    ],
    ids=["failure", "exit", "_exit", "kill"],
)
def test_a_suite_that_stops_midway_is_red(suite, fault, code, cause):
    _, [finding] = verify(suite, FAULT=fault, HERMETIC_CORES="1")
    assert (finding["code"], cause in finding["cause"]) == (code, True), finding


def test_a_collection_error_is_red_in_every_type(suite):
    suite.write("tests/test_broken.py", "import absent\n")
    steps, findings = verify(suite, "unit,live", HERMETIC_CORES="1")
    assert [step["status"] for step in steps.values()] == ["failed", "failed"]
    assert "absent" in findings[0]["cause"]


@pytest.mark.parametrize("option", ["--lf", "--collect-only"])
def test_committed_options_that_leave_tests_unrun_are_red(suite, option):
    commit_options(suite, option)
    _, [finding] = verify(suite)
    assert (finding["code"], f"{option} leaves" in finding["cause"]) == (INCOMPLETE, True)


def test_the_environment_cannot_choose_tests(suite):
    choosing = "-k first --ignore=tests/a.py --lf tests"
    _, [finding] = verify(
        suite, PYTEST_ADDOPTS=f"-vv -p no:x --tb short -rfE {choosing} --color=yes"
    )
    assert (finding["code"], finding["cause"].endswith(f": {choosing}")) == (INCOMPLETE, True)


def test_no_unit_tests_is_red_only_under_a_floor(suite):
    def judged():
        return suites.judge("unit", config.load(suite.root), [{"total": 0, "selected": 0}])

    assert (judged().skipped, judged().findings) == ("no unit tests", [])
    suite.configure(FLOOR)
    (suite.root / "tests/test_it.py").unlink()
    _, [finding] = verify(suite)
    assert finding["code"] == "X_COVERAGE_UNMEASURED"


def test_shards_must_agree_and_add_up(suite):
    def judged(**second):
        first = {"total": 4, "selected": 2, "collected": "a", "counts": {"passed": 2}}
        outcome = suites.judge("job", config.load(suite.root), [first, first | second])
        json.dumps(outcome.facts)
        return [error.cause for error in outcome.findings] or outcome.note

    assert judged() == "4 tests"
    assert judged(selected=1, deselected=1, counts={"passed": 1}) == "3 tests, 1 deselected"
    assert judged(collected="b") == ["the shards collected different job tests (4, 4)"]
    assert judged(total=0, selected=0) == ["the shards collected different job tests (4, 0)"]
    assert judged(selected=1) == ["the shards ran 3 of 4 job tests"]


def test_a_whole_gate_lists_the_cassettes_that_no_type_used(project):
    project.configure("[tool.hermetic]\n")
    empty = {"format": 1, "recorded_at": "2026-01-01T00:00:00+00:00", "entries": []}
    for name in ("test_unit", "test_job", "orphan"):
        project.write(f"tests/__cassettes__/{name}.json", json.dumps(empty))
    test = "def test_{0}(network):\n    with network.cassette('test_{0}'): pass\n".format
    project.write(
        "tests/test_it.py", f"import pytest\n{test('unit')}@pytest.mark.job\n{test('job')}"
    )
    output = project.hermetic("verify").stdout
    assert "no test used:\n  tests/__cassettes__/orphan.json\n\n" in output, output
    project.write("tests/test_more.py", "import pytest\ndef test_it(): pytest.skip('not here')\n")
    assert "no test used" not in project.hermetic("verify").stdout
