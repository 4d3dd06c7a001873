import pytest


@pytest.fixture(autouse=True)
def schema(project):
    reporting = "[tool.hermetic.databases.reporting]"
    project.schema("create table notes (id int); insert into notes values (7);", reporting)


def test_psql_opens_on_a_throwaway_copy(project, as_json):
    run = project.hermetic("db", "shell", "--", "-Atqc", "delete from notes returning id")
    assert (run.status, run.stdout) == (0, "7\n"), run.output
    data = as_json("db", "shell", "--", "-Atc", "table notes")["data"]
    assert data == {"kept": None, "output": "7\n"}


def test_the_database_and_the_role_can_be_chosen(as_json):
    query = ("--", "-Atc", "select to_regclass('notes'), current_setting('is_superuser')")
    assert as_json("db", "shell", *query)["data"]["output"] == "notes|off\n"
    assert as_json("db", "shell", "reporting", "--admin", *query)["data"]["output"] == "|on\n"


def test_a_failing_statement_is_a_finding(project, as_json):
    run = project.hermetic("db", "shell", "--", "-c", "table missing")
    assert (run.status, '"missing" does not exist' in run.stderr) == (1, True)
    [finding] = as_json("db", "shell", "--", "-c", "table missing", status=1)["findings"]
    assert finding["code"] == "X_DB_QUERY_FAILED"
    assert '"missing" does not exist' in finding["cause"]


def test_an_unknown_database_offers_the_nearest(as_json):
    [finding] = as_json("db", "shell", "reports", status=2)["findings"]
    assert finding["fix"] == "hermetic db shell reporting"
