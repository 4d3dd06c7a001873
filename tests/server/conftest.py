import shutil
import tempfile
from pathlib import Path

import pytest
from server.live import LiveRun


@pytest.fixture
def scratch(project):
    """The only place for this project's servers. Under root, `nobody` cannot reach tmp_path."""
    folder = Path(tempfile.mkdtemp(prefix="scratch ", dir="/tmp")).resolve()
    folder.chmod(0o755)
    project.environment["HERMETIC_SCRATCH_DIR"] = str(folder)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def notes(project):
    """A project with one seeded table and one test, which commits to it."""
    project.schema("create table notes (body text); insert into notes values ('seed');")
    project.write(
        "test_notes.py",
        """
        def test_commits(db):
            db.sql("insert into notes values ('new')")
            assert [row.body for row in db.sql("table notes")] == ["seed", "new"]
        """,
    )
    return project


@pytest.fixture
def cold_cache(project, tmp_path):
    """A cache with Postgres binaries and nothing else."""
    folder = tmp_path / "cache"
    folder.mkdir()
    (folder / "postgres").symlink_to(Path(project.environment["HERMETIC_CACHE_DIR"], "postgres"))
    project.environment["HERMETIC_CACHE_DIR"] = str(folder)
    return folder


@pytest.fixture
def start():
    runs = []

    def start(*arguments, **variables):
        runs.append(LiveRun(*arguments, **variables))
        return runs[-1]

    yield start
    for run in runs:
        run.close()
