"""A template is reused for exactly as long as it is right."""

import shutil
from pathlib import Path

import pytest


def seed(project, body, **settings):
    project.schema(f"create table notes as select '{body}' as body", **settings)


@pytest.fixture
def cache(project, tmp_path):
    shared = Path(project.environment["HERMETIC_CACHE_DIR"])
    (folder := tmp_path / "cache").mkdir()
    (folder / "postgres").symlink_to(shared / "postgres")
    project.environment["HERMETIC_CACHE_DIR"] = str(folder)
    return folder


def test_an_edit_rebuilds_a_restored_file_reuses_and_the_two_last_used_are_kept(
    project, cache, sees
):
    for body, why in [
        ("a", "no template is cached"),
        ("a", None),
        ("b", "schema.sql changed"),
        ("a", None),
        ("c", "schema.sql changed"),
        ("a", None),
        ("b", "schema.sql changed"),
    ]:
        seed(project, body)
        assert sees(body) == why
    assert len(list(cache.glob("projects/*/templates/db/*"))) == 2


@pytest.mark.in_full
def test_another_postgres_version_rebuilds(project, sees):
    seed(project, "a", postgres=14)
    assert sees("a")
    seed(project, "a", postgres=18)
    assert sees("a") == "the Postgres version changed"


def test_a_file_edited_during_the_migration_is_not_taken_for_its_old_self(project, sees):
    project.configure("""
        [tool.hermetic.database.migrate]
        command = 'if [ "$EDIT" ]; then sed -i s/old/new/ schema.sql; fi; psql -f schema.sql'
        inputs = ["schema.sql"]
    """)
    old = "create table notes as select 'old' as body"
    project.write("schema.sql", old)
    assert sees("new", EDIT="yes")
    project.write("schema.sql", old)
    assert sees("old") == "schema.sql changed"


def test_a_damaged_template_is_rebuilt(project, cache, sees):
    seed(project, "a-marked-row")
    assert sees("a-marked-row")

    def table_file(entry):
        files = entry.glob("data/base/*/[0-9][0-9][0-9][0-9][0-9]")
        return next(file for file in files if b"a-marked-row" in file.read_bytes())

    for damage, workers in [
        (lambda entry: table_file(entry).write_bytes(b""), "-n0"),
        (lambda entry: table_file(entry).unlink(), "-n2"),
        (lambda entry: (entry / "data/global/pg_control").write_bytes(bytes(8192)), "-n0"),
        (lambda entry: (entry / "entry.json").write_text('{"format'), "-n0"),
    ]:
        [manifest] = cache.glob("projects/*/templates/db/*/entry.json")
        damage(manifest.parent)
        assert sees("a-marked-row", workers) == "no template is cached"
    assert sees("a-marked-row") is None


def test_a_damaged_initdb_result_is_rebuilt(project, cache, sees):
    seed(project, "a")
    assert sees("a")
    shutil.rmtree(*cache.glob("initdb/*/data/base"))
    seed(project, "b")
    assert sees("b") == "schema.sql changed"
