"""A dead server and a full disk are each one clear error."""

import json
import os
import re
import signal

import pytest
from server.live import await_exits, keepers_in
from server.machines import with_tmpfs

serially_and_in_parallel = pytest.mark.parametrize("workers", ["-n0", "-n2"])

MANY_TESTS = """
from pathlib import Path
import pytest
from gate import pause

def test_first(db):
    Path("port").write_text(db.value("show port"))
    pause()

@pytest.mark.parametrize("number", range(40))
def test_later(db, number):
    db.sql("insert into notes values ('later')")
"""


def codes(run):
    return re.findall(r"^(?:ERROR: )?(X_\w+):", run.output, re.M)


@serially_and_in_parallel
def test_a_dead_server(notes, scratch, start, workers):
    notes.write("test_many.py", MANY_TESTS)
    run = start(notes, "test_many.py", workers).reach()
    port = (notes.root / "port").read_text()
    for file in scratch.glob("*/data/postmaster.pid"):
        lines = file.read_text().splitlines()
        if lines[3] == port:
            os.kill(int(lines[0]), signal.SIGKILL)
    run.release()
    ended = run.finish().refused("X_DB_SERVER_LOST")
    assert codes(ended) == ["X_DB_SERVER_LOST"]
    await_exits(scratch)
    assert list(scratch.iterdir()) == []


def test_a_dead_keeper_takes_its_server_along_and_the_run_removes_the_folder(notes, scratch, start):
    notes.write("test_many.py", MANY_TESTS)
    run = start(notes, "test_many.py").reach()
    os.kill(*keepers_in(scratch), signal.SIGKILL)
    await_exits(scratch)
    run.release()
    run.finish().expect(passed=1, errors=1).refused("X_DB_SERVER_LOST")
    assert list(scratch.iterdir()) == []


def on_a_small_disk(project, folder, size, *arguments):
    return project.run(with_tmpfs({folder: size}, project.pytest_command(*arguments)))


def test_a_disk_too_small_for_initdb(notes, scratch, cold_cache):
    run = on_a_small_disk(notes, scratch, "4m").refused("X_DB_DISK_FULL")
    assert str(scratch) in run.output


@serially_and_in_parallel
@pytest.mark.in_full
def test_a_disk_too_small_for_the_template(notes, scratch, workers):
    notes.pytest().expect(passed=1)
    run = on_a_small_disk(notes, scratch, "4m", workers, "--hermetic-report=report.json")
    assert run.refused("X_DB_DISK_FULL").output.count("no space is left") == 1
    report = json.loads((notes.root / "report.json").read_text())
    assert [finding["code"] for finding in report["findings"]] == ["X_DB_DISK_FULL"]
    assert "template reused" in notes.pytest().expect(passed=1).output


BULK = "select repeat('x', 1000) from generate_series(1, 1000000)"


def test_a_migration_fills_the_disk(notes, scratch):
    notes.schema(f"create table notes (body) as {BULK}")
    on_a_small_disk(notes, scratch, "64m").refused("X_DB_DISK_FULL")


def test_a_full_cache(notes, cold_cache):
    (projects := cold_cache / "projects").mkdir()
    run = on_a_small_disk(notes, projects, "4m").refused("X_DB_DISK_FULL")
    assert str(projects) in run.output


@serially_and_in_parallel
@pytest.mark.in_full
def test_the_disk_fills_during_a_test(notes, scratch, workers):
    notes.write(
        "test_filling.py",
        """
        import os, subprocess
        import pytest

        @pytest.mark.parametrize("number", range(20))
        def test_writes(db, number):
            folder = os.environ["HERMETIC_SCRATCH_DIR"]
            subprocess.run("cat /dev/zero >> filler", shell=True, cwd=folder, capture_output=True)
            db.sql("insert into notes select 'row' from generate_series(1, 10000)")
        """,
    )
    run = on_a_small_disk(notes, scratch, "128m", "test_filling.py", workers)
    most = int(workers[-1]) or 1  # Each worker has a server of its own to lose.
    assert set(codes(run)) == {"X_DB_DISK_FULL"}, run.output
    assert len(codes(run)) <= most
    assert len(re.findall("^FAILED ", run.output, re.M)) <= most, run.output


@pytest.mark.parametrize(
    ("variable", "code"),
    [("HERMETIC_SCRATCH_DIR", "X_TEST_DB_UNAVAILABLE"), ("HERMETIC_CACHE_DIR", "X_CACHE_UNUSABLE")],
)
@pytest.mark.in_full
def test_a_folder_that_is_a_file_costs_no_template(notes, scratch, variable, code):
    notes.pytest().expect(passed=1)
    (file := scratch / "file").touch(mode=0o755)
    assert str(file) in notes.pytest(**{variable: str(file)}).refused(code).output
    assert "template reused" in notes.pytest().expect(passed=1).output
