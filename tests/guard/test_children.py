"""Child processes, migration commands and the CLI."""

import sysconfig
import venv
from pathlib import Path

import pytest

CHILD = """
    import os, clients
    decoy, ours = os.environ["DECOY"], os.environ["DATABASE_URL"]
    clients.only_ours(decoy, ours)
"""


@pytest.fixture
def other_python(tmp_path):
    """An interpreter without hermetic or pg8000, which can import psycopg2."""
    venv.create(tmp_path / "other", symlinks=True)
    (packages,) = (tmp_path / "other").glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("platlib")).glob("psycopg2*"):
        (packages / path.name).symlink_to(path)
    return str(tmp_path / "other/bin/python")


def test_python_children(project, decoy):
    project.write("child.py", CHILD)
    project.write(
        "test_it.py",
        """
        import multiprocessing, os, subprocess, sys
        import pytest
        from clients import only_ours

        @pytest.fixture(autouse=True)
        def wrote_to_ours(db):
            yield
            assert db.value("select count(*) from precious") == 4

        @pytest.mark.parametrize("changed", [{}, {"PYTHONPATH": ".", "PGOPTIONS": ""}])
        def test_subprocess(changed):
            subprocess.run([sys.executable, "child.py"], env=os.environ | changed, check=True)

        def test_an_environment_of_its_own():
            own = {name: os.environ[name] for name in ("DECOY", "DATABASE_URL")}
            subprocess.run([sys.executable, "child.py"], env=own, check=True)

        @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
        @pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
        def test_multiprocessing(db, method):
            with multiprocessing.get_context(method).Pool(1) as pool:
                pool.apply(only_ours, (os.environ["DECOY"], db.url))
        """,
    )
    project.pytest().expect(passed=6)
    assert decoy.visits() == 0


def test_psql_with_an_environment_of_its_own(project, decoy):
    project.write(
        "test_it.py",
        """
        import os, subprocess

        def test_it():
            command = [os.environ["PSQL"], os.environ["DECOY"], "-c", "delete from precious"]
            assert subprocess.call(command, env={b"PATH": b"/usr/bin"})
        """,
    )
    project.pytest().expect(passed=1)


def test_a_child_that_clears_its_environment(project, decoy):
    project.write(
        "child.py",
        """
        import os, psycopg2, clients
        decoy, ours = os.environ["DECOY"], os.environ["DATABASE_URL"]
        os.environ.clear()
        clients.only_ours(decoy, ours)
        """,
    )
    project.write(
        "test_it.py",
        """
        import subprocess, sys

        def test_child():
            assert subprocess.call([sys.executable, "child.py"]) == 0
        """,
    )
    project.pytest().expect(passed=1)
    assert decoy.visits() == 0


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.in_full
def test_another_interpreter_and_an_existing_sitecustomize(project, decoy, other_python, external):
    project.write("custom/sitecustomize.py", "import os; RAN_IN = os.getpid()")
    project.write(
        "child.py",
        """
        import os, sitecustomize
        from clients import by_psycopg2

        assert sitecustomize.RAN_IN == os.getpid()
        by_psycopg2(os.environ["DATABASE_URL"])
        by_psycopg2(os.environ["DECOY"])
        """,
    )
    project.write(
        "test_it.py",
        f"""
        import subprocess, sys, pytest

        @pytest.mark.parametrize("python", [sys.executable, {other_python!r}])
        def test_child(db, python):
            done = subprocess.run([python, "child.py"], capture_output=True, text=True)
            assert "X_DB_FOREIGN: refused" in done.stderr, done.stderr
            assert db.value("select count(*) from precious") == 1
        """,
    )
    url = decoy.url() if external else ""
    project.pytest(PYTHONPATH="custom", TEST_DATABASE_URL=url).expect(passed=2)


def test_a_child_loads_no_driver_and_no_pytest_to_join(project):
    project.configure("[tool.hermetic]")
    project.write(
        "test_it.py",
        """
        import subprocess, sys

        def test_it():
            listing = [sys.executable, "-c", "import sys; print(*sys.modules)"]
            loaded = set(subprocess.check_output(listing, text=True).split())
            assert "hermetic.boot" in loaded
            assert not loaded & {"pytest", "pg8000", "ssl", "asyncio", "hermetic.network.seal"}
        """,
    )
    project.pytest().expect(passed=1)


def test_psql_children(project, decoy, major):
    project.schema("create table precious ()", postgres=major)
    project.write(
        "test_it.py",
        """
        import os
        from clients import by_psql, refused

        def test_psql(db):
            assert refused(by_psql, os.environ["DECOY"])
            assert refused(by_psql, os.environ["DECOY_UNIX"])
            by_psql(db.url)
            assert db.value("select count(*) from precious") == 1

        def test_a_database_that_the_suite_creates(db):
            by_psql("dbname=postgres", "create database extra template template0")
            by_psql("dbname=extra", "select 1")
            db.sql("drop table precious")

        def test_after_a_restored_schema(db):
            by_psql(db.url)
        """,
    )
    project.pytest().expect(passed=3)


@pytest.mark.in_full
def test_a_url_in_alembic_ini_is_refused_by_every_command(project, decoy):
    project.configure('[tool.hermetic.database]\nmigrate = "alembic"')
    project.write(
        "alembic.ini",
        f"[alembic]\nscript_location = alembic\nsqlalchemy.url = {decoy.url('decoy')}",
    )
    project.write(
        "alembic/env.py",
        """
        import sqlalchemy
        from alembic import context

        engine = sqlalchemy.create_engine(context.config.get_main_option("sqlalchemy.url"))
        with engine.begin() as connection:
            connection.exec_driver_sql("drop table precious")
        """,
    )
    for command in (["doctor"], ["test", "--workers", "2"], ["db", "shell"]):
        output = project.hermetic(*command).refused("X_DB_FOREIGN").output
        assert "alembic.ini" in output
        assert decoy.password not in output
    assert decoy.visits() == 0


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.in_full
def test_a_migration_command_that_runs_psql(project, decoy, external):
    project.configure("""
        [tool.hermetic.database]
        migrate = { command = "sh migrate.sh", inputs = ["migrate.sh"] }
    """)
    project.environment["TEST_DATABASE_URL"] = decoy.url() if external else ""
    own = '"$PSQL" -X -c "create table notes ()"\n'
    project.write("migrate.sh", own + '"$PSQL" -X -c "drop table precious" "$DECOY_UNIX" || true')
    project.hermetic("doctor").refused("X_DB_FOREIGN")
    project.write("migrate.sh", own)
    assert project.hermetic("doctor").status == 0


def test_db_shell_cannot_be_pointed_elsewhere(project, decoy):
    url = decoy.url("decoy")
    for arguments in (["-d", url], ["-v", "ON_ERROR_STOP=1", "-c", f"\\connect {url}"]):
        run = project.hermetic("db", "shell", "--", *arguments, "-c", "drop table precious")
        assert run.status == 1
        assert "x_db_foreign" in run.output
