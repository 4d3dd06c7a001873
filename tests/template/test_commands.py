"""migrate = "alembic" and migrate = { command = ... }"""

import pytest

ALEMBIC_ENV = """
import os
import sqlalchemy
from alembic import context

with open("migrated", "a") as log:
    log.write("once")
with sqlalchemy.create_engine(os.environ["DATABASE_URL"]).begin() as connection:
    context.configure(connection=connection)
    context.run_migrations()
"""
REVISION = """
from pathlib import Path
from alembic import op
import words

revision, down_revision = {!r}, {!r}

def upgrade():
    {}
"""


@pytest.fixture
def alembic(project):
    project.configure('[tool.hermetic.database]\nmigrate = "alembic"')
    project.write("alembic.ini", "[alembic]\nscript_location = db\nprepend_sys_path = .")
    project.write("db/env.py", ALEMBIC_ENV)
    project.write("words.py", "WORD = 'module'")
    project.write("seed.txt", "file")
    create = "create table notes as select '{words.WORD} {Path('seed.txt').read_text()}' as body"
    project.write("db/versions/one.py", REVISION.format("one", None, f'op.execute(f"{create}")'))
    return project


def command(project, script):
    project.write("migrate.py", script)
    project.configure("""
        [tool.hermetic.database]
        migrate = { command = "python migrate.py", inputs = ["migrate.py"] }
    """)


@pytest.mark.in_full
def test_alembic_runs_once_for_all_workers_and_again_when_what_it_read_changes(alembic, sees):
    assert sees("module file", "-n2")
    alembic.write("unrelated.py", "")
    assert sees("module file") is None
    assert (alembic.root / "migrated").read_text() == "once"

    alembic.write("words.py", "WORD = 'edited module'")
    assert sees("edited module file") == "words.py changed"
    alembic.write("seed.txt", "data")
    assert sees("edited module data") == "seed.txt changed"
    alembic.write(
        "db/versions/two.py", REVISION.format("two", "one", "op.execute('truncate notes')")
    )
    assert sees("None") == "db/versions changed"
    (alembic.root / "db/versions/two.py").unlink()
    assert sees("edited module data") is None


@pytest.mark.parametrize("prefix", ["", "bytecode"], ids=["__pycache__", "PYTHONPYCACHEPREFIX"])
@pytest.mark.in_full
def test_a_module_loaded_from_bytecode_is_an_input(project, sees, prefix):
    command(project, "import os, words; os.system(f'psql -c \"{words.SQL}\"')")
    project.write("words.py", "SQL = \"create table notes as select 'a' as body\"")
    project.environment["PYTHONPYCACHEPREFIX"] = prefix and str(project.root / prefix)
    project.run([project.pytest_command()[0], "-m", "py_compile", "words.py"])
    assert any(project.root.rglob("words.*.pyc"))
    assert sees("a")
    project.write("words.py", "SQL = \"create table notes as select 'edited' as body\"")
    assert sees("edited") == "words.py changed"


LISTING = """
import glob, os, subprocess

names = " ".join(sorted(glob.glob("seeds/*")))
subprocess.run(["psql", "-c", f"create table notes as select '{names}' as body"], check=True)
subprocess.run('eval "$MEANWHILE"', shell=True)
"""


@pytest.mark.in_full
def test_a_folder_is_an_input_before_it_exists_and_while_it_is_being_added_to(project, sees):
    command(project, LISTING)
    assert sees("")
    project.write("seeds/a", "")
    assert sees("seeds/a", MEANWHILE="touch seeds/b") == "seeds changed"
    assert sees("seeds/a seeds/b") == "seeds changed"
    assert sees("seeds/a seeds/b") is None


@pytest.mark.in_full
def test_a_command_that_shows_its_environment_runs_once_for_all_workers(project, sees):
    project.write("db/schema.sql", "create table notes as select 'a' as body")
    project.configure("""
        [tool.hermetic.database.migrate]
        command = 'env; echo once >> migrated; psql "$DATABASE_URL" -f db/schema.sql'
        inputs = ["db"]
    """)
    assert sees("a", "-n2")
    assert (project.root / "migrated").read_text() == "once\n"
    project.write("db/deeper/more.txt", "")
    assert sees("a") == "db/deeper/more.txt is new"


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
@pytest.mark.in_full
def test_a_failure_is_reported_once_with_its_output_and_is_not_cached(alembic, sees, workers):
    failing = "assert Path('mended').exists(), 'the ' + 'reason'"
    alembic.write("db/versions/two.py", REVISION.format("two", "one", failing))
    run = alembic.pytest(workers).refused("X_MIGRATION_FAILED")
    assert run.output.count("AssertionError: the reason") == run.output.count("Traceback") == 1
    assert (alembic.root / "migrated").read_text() == "once"
    alembic.write("mended", "")
    assert sees("module file") == "no template is cached"


def test_a_command_that_creates_nothing(project):
    command(project, "print('migrated SQLite')")
    assert "created nothing" in project.pytest().refused("X_MIGRATION_FAILED").output


@pytest.mark.in_full
def test_a_variable_that_is_asked_for_by_name_is_an_input(project, sees):
    command(
        project,
        """
        import os
        everything = {**os.environ, **os.environ.copy()}
        edition = os.getenv("EDITION")
        os.system(f'''psql -c "create table notes as select '{edition}' as body"''')
        """,
    )
    project.write("conftest.py", "import os; os.environ['EDITION'] = 'too late'")
    assert sees("None")
    assert sees("pro", EDITION="pro") == "$EDITION changed"
    assert sees("pro", "-n2", EDITION="pro", UNRELATED="1") is None
    assert sees("None") is None
