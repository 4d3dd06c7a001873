"""What a run creates on another's server, and what it leaves there."""

import os
import re
import signal

import pytest
from projects import Project
from stand_in import wait_for

TEMPLATE, RUN = "hermetic_template_", "hermetic_test_"
ARMED = "(rolsuper or rolcanlogin)"
NOTES = "create table notes (id serial primary key, body text);"
WAITS = """
    import sys

    def test_waits(db):
        db.sql("insert into notes default values")
        print("WAITING", flush=True)
        sys.stdin.readline()
        assert db.value("select count(*) from notes") == 1
        db.sql("drop table notes")

    def test_needs_the_template_again(db):
        assert db.value("select count(*) from notes") == 0
"""
# It waits for as long as the test keeps a role called "gate".
GATED = """
    create table notes (id serial primary key);
    do $$ begin
        while exists (select from pg_roles where rolname = 'gate') loop
            perform pg_sleep(0.02);
        end loop;
    end $$;
"""


def sessions(server, condition):
    return server.sql(f"select from pg_stat_activity where pid <> pg_backend_pid() and {condition}")


def until_migrating(server, run):
    gated = "wait_event = 'PgSleep' and datname ~ '_build$'"
    wait_for(lambda: sessions(server, gated) or run.process.poll() is not None)
    assert run.process.poll() is None, run.finish().output


def kill(server, run):
    run.kill()
    wait_for(lambda: not sessions(server, "(application_name ~ 'hermetic' or datname ~ '_.{12}$')"))


def test_workers_share_one_template_and_leave_only_it(project, server, major):
    run = project.pytest("-n", "2").expect(passed=2)
    assert run.output.count("hermetic: migrating") == 1
    assert re.search(rf"Postgres {major}\.\d+ at 127.0.0.1:{server.port} \(TEST_DATA", run.stdout)
    (template,) = server.databases()
    assert server.column("select datname from pg_database where not datallowconn") == [
        "template0",
        template,
    ]
    assert len(server.roles()) == 1
    assert server.roles(ARMED) == []

    assert "template reused" in project.pytest().expect(passed=2).stdout
    assert server.databases() == [template]
    assert len(server.roles()) == 1
    clones = re.findall(rf'create database "(\w+)" template "{template}"', server.log())
    assert len(set(clones)) == len(clones) == 4  # A controller, its two workers, the serial run.
    assert server.password not in server.log() + run.output


def test_cold_runs_at_once_migrate_once(project, server, start):
    project.schema(GATED)
    server.sql("create role gate")
    runs = [start(project), start(project)]
    until_migrating(server, runs[0])
    wait_for(lambda: sessions(server, "wait_event = 'advisory'"))
    server.sql("drop role gate")
    outputs = [run.finish().expect(passed=2).output for run in runs]
    assert "".join(outputs).count("hermetic: migrating") == 1
    assert len(server.databases()) == 1


@pytest.mark.in_full
def test_the_two_most_recently_used_templates_stay(project, server):
    def use(version):
        project.schema(f"{NOTES} -- {version}")
        return project.hermetic("doctor", "--json").json["data"]["databases"][0]["template"]

    assert "no template is cached" in use(1)
    assert "schema.sql changed" in use(2)
    first, second = server.databases()
    assert use(1) == "template reused"
    use(3)
    assert first in server.databases()
    assert second not in server.databases()
    assert len(server.databases()) == len(server.roles()) == 2

    assert project.hermetic("clean", "--json").json["data"]["removed"]["templates"] == 2
    assert server.databases() == server.roles() == []


@pytest.mark.in_full
def test_another_checkout_and_clean_leave_a_live_run_alone(project, server, start, tmp_path):
    project.write("test_notes.py", WAITS)
    live = start(project).until("WAITING")
    in_use = server.databases()

    other = Project(tmp_path / "elsewhere" / project.root.name, project.environment)
    other.write("test_other.py", "def test_own(db): assert db.value('select n from other') == 7")
    for version in (1, 2):
        other.schema(f"create table other as select 7 as n; -- {version}")
        other.pytest().expect(passed=1)
    assert other.hermetic("clean").status == 0

    assert server.databases() == in_use
    live.finish().expect(passed=2)


@pytest.mark.parametrize("sweeper", ["doctor", "clean"])
def test_a_killed_run_is_swept(project, server, start, sweeper):
    project.write("test_notes.py", WAITS)
    kill(server, start(project).until("WAITING"))
    assert server.databases(RUN)
    assert server.roles(ARMED)
    assert project.hermetic(sweeper).status == 0
    assert server.databases(RUN) == server.roles(ARMED) == []


def test_a_migration_that_outlives_its_killed_run_is_swept(project, server, start, major):
    project.schema(GATED)
    server.sql("create role gate")
    run = start(project)
    until_migrating(server, run)
    kill(server, run)
    assert server.roles("rolsuper")

    project.schema("this is not SQL")
    project.pytest().refused("X_MIGRATION_FAILED")
    assert server.databases() == []
    assert server.roles() == ["gate"]


def test_ctrl_c_in_a_migration_leaves_nothing(project, server, start):
    project.schema(GATED)
    server.sql("create role gate")
    run = start(project)
    until_migrating(server, run)
    os.kill(run.process.pid, signal.SIGINT)
    assert run.finish().status == pytest.ExitCode.INTERRUPTED
    assert server.databases() == []
    assert server.roles() == ["gate"]


def test_a_role_that_cannot_be_dropped_is_left_powerless(project, server):
    project.schema("create database side_effect; this is not SQL")
    project.pytest().refused("X_MIGRATION_FAILED")
    assert server.databases() == ["side_effect"]
    assert len(server.roles()) == 1
    assert server.roles(ARMED) == []


@pytest.mark.in_full
def test_a_template_whose_drop_was_interrupted_is_replaced(project, server):
    project.pytest().expect(passed=2)
    (broken,) = server.databases()
    server.sql("update pg_database set datconnlimit = -2 where datname = :name", name=broken)
    project.pytest().expect(passed=2)
    assert broken not in server.databases()
    assert len(server.databases()) == len(server.roles()) == 1


def test_unmarked_look_alikes_are_never_touched(project, server):
    project.pytest().expect(passed=2)
    (comment,) = server.column(
        "select shobj_description(oid, 'pg_database') from pg_database where oid >= 16384"
    )
    run = f"{RUN}0123456789ab"
    names = [run, f"{run}_build", f"{TEMPLATE}0123456789ab", "hermetic_test"]
    for name in names:
        server.sql(f"create database {name}")
        server.sql(f"comment on database {name} is $manifest${comment}$manifest$")
    server.add_role(run)
    server.forget()

    assert project.hermetic("clean").status == 0
    assert "template built" in project.pytest().expect(passed=2).stdout
    assert project.hermetic("clean").status == 0
    assert server.databases() == names
    assert server.roles() == server.roles("rolcanlogin") == [run]
    assert [server.statements(name) for name in names] == [[]] * len(names)
