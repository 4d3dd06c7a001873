"""After a test the database is what it was before, as judged by pg_dump."""

import os
import shutil
from pathlib import Path

import pytest
from projects import in_full

from hermetic.postgres import binaries

HOSTILE = Path(__file__).with_name("hostile")
SEEDS = os.environ.get("HERMETIC_TEST_SEEDS", "40" if in_full(True) else "10")


@pytest.fixture
def hostile(project, major):
    shutil.copytree(HOSTILE, project.root, dirs_exist_ok=True)
    project.environment["DUMP_PROGRAM"] = binaries.for_client(int(major)).program("pg_dump")
    project.schema((HOSTILE / "schema.sql").read_text(), postgres=major)
    return project


def test_random_writes_to_a_hostile_schema_are_undone(hostile):
    run = hostile.pytest("-x", "check_random_writes.py", SEEDS=SEEDS)
    run.expect(passed=int(SEEDS) + 61)


def test_the_dump_would_notice_a_missing_reset(hostile, major):
    hostile.schema((HOSTILE / "schema.sql").read_text(), 'reset = "never"', postgres=major)
    run = hostile.pytest("-x", "check_random_writes.py", "-k", "alone", SEEDS="1")
    run.expect(passed=1, failed=1)
