"""The server starts whoever runs it, wherever, and in whatever locale."""

import shutil
from pathlib import Path

import pytest
from projects import Project
from server.machines import LONE_ROOT, ORDINARY_USER, with_tmpfs

AWKWARD = "a folder's $name (é)"


def test_as_an_ordinary_user(notes, cold_cache):
    notes.run([*ORDINARY_USER, *notes.pytest_command()]).expect(passed=1)


def test_a_root_that_can_be_nobody_else_is_told_what_to_do(notes, cold_cache, scratch):
    run = notes.run([*LONE_ROOT, *notes.pytest_command()]).refused("X_TEST_DB_UNAVAILABLE")
    assert "as an ordinary user" in run.output
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("depth", [1, 5], ids=["long", "too long for Postgres"])
@pytest.mark.in_full
def test_awkward_paths_for_the_project_the_cache_and_tmpdir(notes, scratch, depth):
    base = scratch.joinpath(AWKWARD, *["long " * 45] * depth)
    for name in ("cache", "tmp"):
        (base / name).mkdir(parents=True)
    (base / "cache/postgres").symlink_to(Path(notes.environment["HERMETIC_CACHE_DIR"], "postgres"))
    moved = Project(shutil.copytree(notes.root, base / "project"), notes.environment)
    del moved.environment["HERMETIC_SCRATCH_DIR"]
    moved.environment |= {"HERMETIC_CACHE_DIR": str(base / "cache"), "TMPDIR": str(base / "tmp")}
    moved.write(
        "test_place.py",
        f"""
        import os, pathlib

        def test_place():
            used = any(pathlib.Path(os.environ["TMPDIR"]).glob("hermetic-server-*"))
            assert used is {depth == 1}
        """,
    )
    moved.run(with_tmpfs({"/dev/shm": "64m"}, moved.pytest_command())).expect(passed=2)


@pytest.mark.parametrize(("size", "place"), [("64m", "on disk"), ("2g", "in memory")])
def test_memory_is_used_only_where_there_is_room(notes, size, place):
    run = notes.run(with_tmpfs({"/dev/shm": size}, notes.pytest_command())).expect(passed=1)
    assert f"a private server {place}" in run.output


def test_the_environments_locale_does_not_reach_the_server(project, major):
    project.schema("create table words as select 'Ärger' as word", postgres=major)
    project.write(
        "test_locale.py",
        """
        import psycopg, pytest

        def test_locale(db):
            assert db.value("show server_encoding") == "UTF8"
            assert db.value("select lower(word) from words") == "ärger"
            assert db.value("select min(w) from unnest('{a,B}'::text[]) w") == "B"
            assert db.value("select to_char(1234.5, '9G999D9')") == " 1,234.5"
            with psycopg.connect() as connection:
                [(text,)] = connection.execute("select '01/02/2030'::timestamptz::text")
                assert text == "2030-01-02 00:00:00+00"
                with pytest.raises(psycopg.Error, match="division by zero"):
                    connection.execute("select 1 / 0")
        """,
    )
    german = dict.fromkeys(("LANG", "LC_ALL", "LANGUAGE"), "de_DE.UTF-8")
    german |= {"TZ": "Europe/Berlin", "PGTZ": "Europe/Berlin", "PGDATESTYLE": "German"}
    project.pytest(**german, PGCLIENTENCODING="LATIN1").expect(passed=1)
