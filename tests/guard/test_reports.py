"""How a refusal is shown, also when the app hides it."""

import pytest

SUMMARY = "refused connections that failed no test"
SWALLOWS = "import os, clients; assert clients.refused(clients.by_psycopg, os.environ['DECOY'])"


def test_a_dotenv_loaded_by_conftest(project, decoy):
    project.write(
        "conftest.py",
        """
        import os, psycopg

        os.environ["DATABASE_URL"] = os.environ["DECOY"]
        psycopg.connect(os.environ["DATABASE_URL"])
        """,
    )
    run = project.pytest()
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert f'X_DB_FOREIGN: refused a connection to "decoy" at 127.0.0.1:{decoy.port}' in run.output
    assert "conftest.py:5\n" in run.output
    assert "load .env files without overriding" in run.output
    assert "guard.py" not in run.output
    assert decoy.visits() == 0


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.in_full
def test_hidden_refusals(project, decoy, workers):
    project.write(
        "test_it.py",
        """
        import os, threading
        import psycopg_pool
        from clients import *

        refused(by_psycopg2, os.environ["DECOY"])

        def test_quiet():
            pass

        def test_swallows():
            assert refused(by_asyncpg, os.environ["DECOY"])

        def test_pool():
            gave_up = threading.Event()
            with psycopg_pool.ConnectionPool(
                os.environ["DECOY_UNIX"], min_size=1, reconnect_timeout=0.001,
                reconnect_failed=lambda pool: gave_up.set(),
            ) as pool:
                gave_up.wait()
                pool.getconn(timeout=0.001)
        """,
    )
    run = project.pytest("-n", workers, "-p", "no:logging").expect(passed=2, failed=1)
    failure, summary = run.stdout.split(SUMMARY)
    assert "PoolTimeout" in failure
    assert str(decoy.folder) in failure.split("- refused connections -")[1]
    assert "while importing\nX_DB_FOREIGN" in summary
    assert "test_it.py::test_swallows\nX_DB_FOREIGN" in summary
    assert "test_quiet" not in summary
    assert decoy.password not in run.output
    assert decoy.visits() == 0


def test_a_hidden_refusal_is_listed_though_no_test_runs(project, decoy):
    project.write("conftest.py", SWALLOWS)
    assert SUMMARY in project.pytest().stdout


def test_a_refusal_that_fails_something_is_shown_once(project, decoy):
    connects = "clients.by_psycopg(os.environ['DECOY'])"
    project.write("test_imports.py", f"import os, clients\n{connects}")
    project.write("test_it.py", f"import os, clients\ndef test_it(): {connects}")
    run = project.pytest("--continue-on-collection-errors").expect(failed=1, errors=1)
    assert "refused connections" not in run.output
    assert run.output.count("fix: connect to DATABASE_URL") == 2
    assert decoy.password not in run.output
