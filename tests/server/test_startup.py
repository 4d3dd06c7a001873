"""Which processes get a server, and when."""

import pytest

# Each keeper that this process starts is noted in a file.
COUNTING = """
import os, sys

def hook(event, arguments):
    if event == "subprocess.Popen" and "keeper.py" in str(arguments[1]):
        with open("servers", "a") as file:
            print(os.environ.get("PYTEST_XDIST_WORKER", "main"), file=file)

sys.addaudithook(hook)
"""
ENGINE = """
import os
import pytest, sqlalchemy

engine = sqlalchemy.create_engine(os.environ["DATABASE_URL"], poolclass=sqlalchemy.NullPool)

@pytest.fixture
def connection():
    with engine.connect() as connection:
        yield connection
"""
CONNECTING = """
with engine.connect() as at_import:
    assert at_import.exec_driver_sql("table notes").all() == [("seed",)]
"""
TESTS = """
import os
import pytest

@pytest.mark.parametrize("number", range(4))
def test_the_engine_is_on_this_process_s_database(connection, db, number):
    connection.exec_driver_sql("insert into notes values ('new')")
    connection.commit()
    assert db.value("select count(*) from notes") == 2
"""


@pytest.fixture
def servers_of(notes):
    notes.pytest().expect(passed=1)
    notes.write("counting.py", COUNTING)
    notes.write("conftest.py", ENGINE)
    notes.write("test_notes.py", TESTS)

    def servers_of(*arguments, passed=None):
        log = notes.write("servers", "")
        run = notes.pytest("-p", "counting", *arguments)
        assert run.status == 0, run.output
        if passed:
            run.expect(passed=passed)
        return sorted(log.read_text().split())

    return servers_of


@pytest.mark.in_full
def test_each_worker_has_a_server_and_the_controller_only_if_it_connects(notes, servers_of):
    assert servers_of("-n2", passed=4) == ["gw0", "gw1"]
    notes.write("conftest.py", ENGINE + CONNECTING)
    assert servers_of("-n2", passed=4) == ["gw0", "gw1", "main"]


def test_commands_that_run_no_test_start_no_server(notes, servers_of):
    for option in ("--help", "--collect-only", "--fixtures", "--fixtures-per-test", "--setup-plan"):
        assert servers_of(option) == [], option
    notes.write("conftest.py", ENGINE + CONNECTING)
    assert servers_of("--collect-only") == ["main"]


@pytest.mark.parametrize("at_import", ["", CONNECTING], ids=["lazy", "connecting"])
@pytest.mark.in_full
def test_tests_are_isolated_when_a_conftest_calls_the_workers_off(notes, servers_of, at_import):
    hook = "\ndef pytest_xdist_auto_num_workers():\n    return 0\n"
    notes.write("conftest.py", ENGINE + at_import + hook)
    assert servers_of("-nauto", passed=4) == ["main"]
