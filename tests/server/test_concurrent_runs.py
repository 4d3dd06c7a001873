"""Two runs at once don't disturb each other."""

import pytest
from projects import Project

PAUSING_TEST = """
from gate import pause

def test_sees_only_its_own_rows(db):
    db.sql("insert into notes values ('mine')")
    pause()
    assert [row.body for row in db.sql("table notes")] == [{seed!r}, "mine"]
"""


def seed(project, body):
    project.schema(f"create table notes as select '{body}' as body")
    project.write("test_it.py", PAUSING_TEST.format(seed=body))


def test_in_one_checkout_they_migrate_once(project, scratch, start):
    project.own_templates()
    seed(project, "seed")
    runs = [start(project), start(project)]
    for run in runs:
        run.reach()
    for run in runs:
        run.release()
    outputs = [run.finish().expect(passed=1).output for run in runs]
    assert "".join(outputs).count("hermetic: migrating") == 1
    assert list(scratch.iterdir()) == []


def test_in_two_checkouts_with_different_migrations(project, scratch, start, tmp_path):
    other = Project(tmp_path / "other", project.environment)
    seed(project, "first")
    seed(other, "second")
    runs = [start(project), start(other)]
    for run in runs:
        run.reach()
    for run in runs:
        run.release()
        run.finish().expect(passed=1)


@pytest.mark.in_full
def test_a_live_run_outlasts_newer_templates_and_a_clean(project, scratch, cold_cache, start):
    seed(project, "first")
    run = start(project).reach()
    for body in ("second run", "the third run"):
        seed(project, body)
        project.pytest().expect(passed=1)
    assert project.hermetic("clean", "--json").json["data"]["removed"]["templates"] == 2
    run.release()
    run.finish().expect(passed=1)
