"""Damaged state costs a rebuild, a full disk is one clear error, and runs can share a machine."""

import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from server.machines import with_tmpfs
from soak import victims

pytestmark = pytest.mark.in_full

DAMAGE = {
    "truncated": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
    "garbage": lambda content: random.Random(0).randbytes(len(content)),
    "of another version": lambda content: re.sub(rb'("format": )1', rb"\g<1>2", content),
    "of another shape": lambda content: b"[]",
}
KEEP = ("test_notes.py", "--keep-db")


@pytest.fixture
def notes(project, tmp_path):
    """With a cache of its own, but for the Postgres programs."""
    (cache := tmp_path / "cache").mkdir()
    (cache / "postgres").symlink_to(f"{project.environment['HERMETIC_CACHE_DIR']}/postgres")
    project.environment["HERMETIC_CACHE_DIR"] = str(cache)
    victims.write(project, 9)
    yield project
    shutil.rmtree(cache)


def no_traceback(run):
    assert not re.search(r'INTERNALERROR|File ".*/hermetic/.*", line', run.output), run.output
    return run


def test_every_file_beside_the_templates(notes, tmp_path):
    notes.pytest("test_notes.py", "-n2").expect(passed=7, failed=1)
    for name, damage in DAMAGE.items():
        notes.pytest(*KEEP).expect(passed=7, failed=1)
        folders = [tmp_path / "cache/projects", tmp_path / "cache/initdb", notes.root / ".hermetic"]
        for path in (path for folder in folders for path in folder.rglob("*")):
            if "data" not in path.parts and path.is_file():
                path.write_bytes(damage(path.read_bytes()))
        shell = no_traceback(notes.hermetic("db", "shell", "--", "-c", "table notes"))
        assert (shell.status, "newly migrated" in shell.stderr) == (0, True), name + shell.output
    no_traceback(notes.hermetic("test", "--", "test_notes.py")).expect(passed=7, failed=1)


def test_a_kept_dump_that_is_cut_short_is_not_shown_as_the_test_left_it(notes, tmp_path):
    notes.pytest(*KEEP).expect(passed=7, failed=1)
    [dump] = tmp_path.glob("cache/projects/*/kept/db.sql")
    dump.write_text(dump.read_text().partition("COPY")[0])
    assert "newly migrated" in notes.hermetic("db", "shell", "--", "-c", "table notes").stderr


def test_a_table_of_the_template_overwritten_in_place(notes, tmp_path):
    notes.pytest("test_notes.py").expect(passed=7, failed=1)
    for path in tmp_path.glob(
        "cache/projects/*/templates/db/*/data/base/*/[0-9][0-9][0-9][0-9][0-9]"
    ):
        path.write_bytes(bytes(path.stat().st_size))
    notes.pytest("test_notes.py").expect(passed=7, failed=1)


def test_no_room_for_reports(notes):
    (folder := notes.root / ".hermetic").mkdir()

    def run(*command):
        filled = ["sh", "-c", 'cat /dev/zero > .hermetic/filler 2> /dev/null; exec "$@"', "sh"]
        return no_traceback(notes.run(with_tmpfs({folder: "4k"}, [*filled, *command])))

    pages = run(*notes.pytest_command("test_pages.py", "-k", "must_fail")).expect(failed=1)
    assert "X_REPORT_UNWRITABLE" in pages.output
    hermetic = [notes.pytest_command()[0], "-m", "hermetic"]
    for command in (["verify", "--only", "filesize"], ["shot", "/"]):
        ended = run(*hermetic, *command)
        assert (ended.status != 0, "X_REPORT_UNWRITABLE" in ended.output) == (True, True), (
            ended.output
        )


def test_four_suites_at_once_on_an_empty_cache(notes):
    del notes.environment["HERMETIC_SLOTS"]
    with ThreadPoolExecutor(4) as pool:
        for run in pool.map(lambda _: notes.pytest("test_notes.py", "-n2"), range(4)):
            no_traceback(run).expect(passed=7, failed=1)
