"""Whenever a run is ended, no server or folder lingers, and the next run passes unaided."""

import os
import signal

import pytest
from server.live import await_exits, keepers_in, processes_in

either_way = pytest.mark.parametrize("how", ["ctrl_c", "kill"])

PAUSING_TESTS = """
import pytest
from gate import pause

@pytest.mark.parametrize("number", [1, 2])
def test_pauses(db, number):
    db.sql("insert into notes values ('unfinished')")
    pause()
"""


def end(run, how):
    getattr(run, how)()
    ended = run.finish()
    assert ended.status == (2 if how == "ctrl_c" else -signal.SIGKILL), ended.output
    assert "Traceback" not in ended.output


def assert_recovers(project, scratch):
    await_exits(scratch)
    assert list(scratch.iterdir()) == []
    return project.pytest("test_notes.py").expect(passed=1)


def pause_at(project, event, path_part):
    """Arguments that hold pytest itself at its first such audit event."""
    project.write(
        "pausing.py",
        f"""
        import sys
        from gate import pause

        def hook(event, arguments):
            if event == {event!r} and {path_part!r} in str(arguments[0]):
                pause()

        sys.addaudithook(hook)
        """,
    )
    return "-p", "pausing"


@pytest.mark.parametrize("how", ["ctrl_c", "kill", "kill with the keeper"])
@pytest.mark.in_full
def test_during_initdb(notes, scratch, cold_cache, start, how):
    # The run imports this right after it has started the keeper.
    run = start(notes, *pause_at(notes, "import", "hermetic.postgres.cluster")).reach()
    while not any(scratch.glob("*/data/PG_VERSION")):
        assert keepers_in(scratch)
    if how == "kill with the keeper":
        os.kill(*keepers_in(scratch), signal.SIGKILL)
        end(run, "kill")
        await_exits(scratch)
        notes.pytest().expect(passed=1)
        assert list(scratch.iterdir()) == []
    else:
        end(run, how)
        assert_recovers(notes, scratch)


@either_way
@pytest.mark.in_full
def test_during_a_migration(notes, scratch, start, tmp_path, how):
    notes.own_templates()
    notes.configure("""
        [tool.hermetic.database.migrate]
        command = "psql -f schema.sql && python -c 'import gate; gate.pause()'"
        inputs = ["schema.sql"]
    """)
    (temporary := tmp_path / "temporary").mkdir()
    notes.environment["TMPDIR"] = str(temporary)
    end(start(notes).reach(), how)
    assert "no template is cached" in assert_recovers(notes, scratch).output
    assert list(temporary.iterdir()) == []


@either_way
@pytest.mark.in_full
def test_while_the_template_is_being_cached(notes, scratch, start, how):
    notes.own_templates()
    notes.pytest().expect(passed=1)
    notes.write("schema.sql", "create table notes as select 'seed' as body")
    end(start(notes, *pause_at(notes, "os.mkdir", "/data/base/")).reach(), how)
    assert "schema.sql changed" in assert_recovers(notes, scratch).output
    stored = templates_of(notes).iterdir()
    assert [path.name.partition("-")[0] for path in stored] == ["entry", "entry"]


def templates_of(project):
    return project.cache_folder / "templates/db"


@either_way
@pytest.mark.in_full
def test_while_the_template_is_being_copied(notes, scratch, start, how):
    notes.own_templates()
    notes.pytest().expect(passed=1)
    empty = next(p for p in templates_of(notes).glob("*/data/global/*") if not p.stat().st_size)
    empty.unlink()
    os.mkfifo(empty)
    run = start(notes)
    with empty.open("wb"):  # Opens when the copy gets here, and holds it until it is closed.
        getattr(run, how)()
    assert run.finish().status == (2 if how == "ctrl_c" else -signal.SIGKILL)
    empty.unlink()
    empty.touch()
    assert "template reused" in assert_recovers(notes, scratch).output


@either_way
@pytest.mark.parametrize("workers", [0, 2])
def test_during_a_test(notes, scratch, start, how, workers):
    notes.write("test_pausing.py", PAUSING_TESTS)
    run = start(notes, "test_pausing.py", f"-n{workers}").reach(workers or 1)
    assert len(keepers_in(scratch)) == (workers or 1)
    end(run, how)
    assert_recovers(notes, scratch)


@pytest.mark.parametrize("how", ["release", "kill"])
@pytest.mark.in_full
def test_with_a_forked_child_alive(notes, scratch, start, how):
    notes.write(
        "test_forking.py",
        """
        import os, signal
        from gate import pause

        def test_forks():
            if os.fork() == 0:
                signal.pause()
            pause()
        """,
    )
    run = start(notes, "test_forking.py").reach()
    getattr(run, how)()
    assert run.finish().status == (0 if how == "release" else -signal.SIGKILL)
    assert_recovers(notes, scratch)
    os.killpg(run.process.pid, 0)  # Raises unless the child has lived through all that.


def test_with_the_keeper_killed_too(notes, scratch, start):
    notes.write("test_pausing.py", PAUSING_TESTS)
    run = start(notes, "test_pausing.py").reach()
    os.kill(*keepers_in(scratch), signal.SIGKILL)
    end(run, "kill")
    await_exits(scratch)
    assert len(list(scratch.iterdir())) == 1
    notes.pytest("test_notes.py").expect(passed=1)
    assert (list(scratch.iterdir()), processes_in(scratch)) == ([], {})


def test_a_sweep_takes_a_folder_that_was_never_used_and_spares_a_lookalike(notes, scratch):
    (scratch / "hermetic-server-unused").mkdir()
    (lookalike := scratch / "hermetic-server-notes").mkdir()
    (lookalike / "data").write_text("someone's work")
    notes.pytest().expect(passed=1)
    assert list(scratch.rglob("*")) == [lookalike, lookalike / "data"]
