import shutil
import sys
import venv

import pytest

SUITE = """
import subprocess, sys
import pytest
import hermetic

@pytest.mark.parametrize("again", range(4))
def test_commits(db, again):
    assert db.value("insert into notes default values returning id") == 1
    assert [change.kind for change in db.changes()] == ["insert"]

def test_it_is_the_installed_copy():
    assert hermetic.__file__.startswith(sys.prefix)

def test_a_child_joins_without_pythonpath():
    probe = "import sys; sys.exit('hermetic.boot' not in sys.modules)"
    assert subprocess.call([sys.executable, "-I", "-c", probe]) == 0
"""
NOT_OURS_TO_CHOOSE = ("psycopg", "asyncpg", "sqlalchemy", "alembic", "django", "fastapi")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_a_suite(project, tmp_path, pip, repository, source):
    home = tmp_path / "their venv"
    venv.create(home, symlinks=True)
    wanted = f"git+{repository.as_uri()}"
    if source == "wheel":
        pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        [wanted] = tmp_path.glob("pytest_hermetic-*-py3-none-any.whl")
    pip(home / "bin/python", "install", "--no-compile", wanted)
    shutil.rmtree(repository)

    installed = [path.name.lower() for path in home.glob("lib/*/site-packages/*.dist-info")]
    assert any(name.startswith("pytest_hermetic-") for name in installed)
    assert [name for name in installed if name.startswith(NOT_OURS_TO_CHOOSE)] == []
    assert list(home.glob("lib/*/site-packages/hermetic/py.typed"))

    project.autoload()
    project.environment["PYTHONDONTWRITEBYTECODE"] = ""
    project.configure("")  # It turns warnings into errors.
    project.write("schema.sql", "create table notes (id serial primary key);")
    project.write("test_notes.py", SUITE)
    assert project.run([home / "bin/hermetic", "init"]).status == 0
    project.run([home / "bin/hermetic", "test"]).expect(passed=6)
    if source == "wheel":
        project.run([home / "bin/pytest", "-W", "error", "-n", "2"]).expect(passed=6)
        project.configure('[tool.hermetic]\napp = "absent:app"')
        for words in ("exercise", "scaffold model notes", "verify --only exercise"):
            run = project.run([home / "bin/hermetic", *words.split()])
            assert "pytest-hermetic[api]" in run.refused("X_TEST_FIXTURE_UNAVAILABLE").output
