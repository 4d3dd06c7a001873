import shlex

import pytest

SUITE = """
import os
import pytest

def test_unit(): assert "PYTEST_XDIST_WORKER" not in os.environ

@pytest.mark.contract
def test_contract(): print("noise")

@pytest.mark.contract
@pytest.mark.job
def test_both(): pass
"""


@pytest.fixture
def suite(project):
    project.configure("[tool.hermetic]")
    project.write("test_suite.py", SUITE)


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    ("arguments", "passed"),
    [
        ("", 3),
        ("unit --workers 1", 1),
        ("contract -- -s", 1),
        ("job -- -k both test_suite.py", 1),
        ("contract -- -m 'not job'", 1),
    ],
)
def test_selection(as_json, arguments, passed):
    assert as_json("test", *shlex.split(arguments))["data"] == {"counts": {"passed": passed}}


@pytest.mark.usefixtures("suite")
def test_a_failure_on_a_worker_is_a_finding(project, as_json):
    assert project.hermetic("test", "--workers", "2").expect(passed=2, failed=1).status == 1
    document = as_json("test", "--workers", "2", status=1)
    [finding] = document["findings"]
    assert (finding["code"], finding["at"]) == ("X_TEST_FAILED", "test_suite.py::test_unit")
    assert finding["fix"] == "pytest test_suite.py::test_unit"
    assert document["data"]["counts"] == {"passed": 2, "failed": 1}


@pytest.mark.usefixtures("suite")
@pytest.mark.parametrize(
    ("arguments", "status", "code", "said"),
    [
        ("e2e", 1, "X_TEST_FAILED", "no test was selected"),
        ("contracts", 2, "X_CONFIG_INVALID", "hermetic test contract"),
        ("test_suite.py::test_unit", 2, "X_CONFIG_INVALID", "test -- test_suite.py::test_unit"),
        ("--workers 0", 2, "X_CONFIG_INVALID", "from 1 to 256"),
        ("--workers two", 2, "X_CONFIG_INVALID", "from 1 to 256"),
        ("--workers 0000000019999", 2, "X_CONFIG_INVALID", "from 1 to 256"),
        ("--shard 3/2", 2, "X_CONFIG_INVALID", "--shard 1/2"),
        ("--replay a.json --isolate", 2, "X_USAGE", "runs in one process"),
        ("-- --no-such-option", 2, "X_USAGE", "pytest could not start"),
    ],
)
def test_nothing_run_is_never_green(as_json, arguments, status, code, said):
    [finding] = as_json("test", *arguments.split(), status=status)["findings"]
    assert finding["code"] == code
    assert said in finding["cause"] + finding["fix"]


def test_a_file_that_cannot_be_imported_is_a_finding(project, as_json):
    project.configure("[tool.hermetic]")
    project.write("test_broken.py", "import no_such_module")
    [finding] = as_json("test", status=1)["findings"]
    assert (finding["at"], "no_such_module" in finding["cause"]) == ("test_broken.py", True)


def test_a_failing_migration_keeps_its_code(project, as_json):
    project.schema("create tabel notes ();")
    assert project.hermetic("test").refused("X_MIGRATION_FAILED").status == 1
    [finding] = as_json("test", status=1)["findings"]
    assert (finding["code"], "tabel" in finding["cause"]) == ("X_MIGRATION_FAILED", True)


def test_a_coded_failure_keeps_its_code_and_no_password_is_shown(project, as_json):
    project.schema("create table notes (id int);")
    project.write(
        "test_a.py",
        """
        import os, pathlib

        def test_query(db): db.sql("table missing")

        def test_url(db):
            pathlib.Path("password").write_text(os.environ["PGPASSWORD"])
            raise ValueError(db.url, os.environ["PGPASSWORD"])

        def test_misspelt(netwrk): pass
        """,
    )
    *findings, misspelt = as_json("test", status=1)["findings"]
    assert [finding["code"] for finding in findings] == ["X_DB_QUERY_FAILED", "X_TEST_FAILED"]
    assert (misspelt["code"], "'network'" in misspelt["fix"]) == ("X_TEST_FIXTURE_UNKNOWN", True)
    assert (project.root / "password").read_text() not in str(findings)


def test_a_test_that_ends_the_process_is_named_even_if_it_exits_with_0(project):
    project.configure("[tool.hermetic]\nsandbox = false")
    project.write("test_it.py", "import os\ndef test_it(): os._exit(0)")
    run = project.hermetic("test").refused("X_WORKER_DIED")
    assert "pytest exited with 0 in the middle of test_it.py::test_it" in run.output
    project.write("test_it.py", "import pytest\ndef test_it(): pytest.exit('done', returncode=0)")
    project.hermetic("test").refused("X_TESTS_NOT_RUN")


def test_a_project_that_turns_xdist_off_runs_in_one_process(project):
    settings = (
        '[tool.pytest.ini_options]\naddopts = "-p no:xdist"\n[tool.hermetic]\nsandbox = false'
    )
    project.write("pyproject.toml", settings)
    project.write("test_suite.py", SUITE)
    assert (
        "one process (pytest-xdist is turned off)"
        in project.hermetic("test").expect(passed=3).stdout
    )
    project.hermetic("test", "--workers", "2").refused("X_CONFIG_INVALID")
