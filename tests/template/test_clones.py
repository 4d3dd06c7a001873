"""What a clone keeps of its template, and who the app is in it."""

import pytest

SETTINGS = """
create schema "Odd, name";
create role reader;
do $$ declare db text := quote_ident(current_database()); begin
    execute 'alter database ' || db || ' set search_path = "$user", "Odd, name", public';
    execute 'alter database ' || db || $q$ set app.greeting = 'it''s a=b, c' $q$;
    execute 'alter database ' || db || $q$ set timezone = 'Asia/Tokyo' $q$;
    execute 'alter role current_user in database ' || db || $q$ set work_mem = '7MB' $q$;
    execute 'revoke temporary on database ' || db || ' from public';
    execute 'grant create on database ' || db || ' to reader';
end $$;
create table notes (body text);
"""

TENANTS = """
create role web;
create table notes (tenant text);
insert into notes values ('a'), ('b');
alter table notes enable row level security;
create policy own on notes using (tenant = 'a');
grant select, insert on notes to web;
create table forced as table notes;
alter table forced enable row level security, force row level security;
create policy own on forced using (tenant = 'a');
grant select on forced to web;
"""


def test_database_settings_and_grants_are_in_every_clone(project, major):
    project.schema(SETTINGS, postgres=major)
    project.write(
        "test_traits.py",
        """
        import pytest

        @pytest.mark.parametrize("clone", ["first", "after a schema change"])
        def test_traits(db, clone):
            assert db.value("show search_path") == '"$user", "Odd, name", public'
            assert db.value("show app.greeting") == "it's a=b, c"
            assert db.value("show timezone") == "Asia/Tokyo"
            assert db.value("show work_mem") == "7MB"
            may = "select has_database_privilege('reader', current_database(), %s)"
            assert (db.value(may, "create"), db.value(may, "temporary")) == (True, False)
            db.sql("drop table notes")
        """,
    )
    project.pytest().expect(passed=2)


@pytest.mark.parametrize(
    ("role", "superuser", "notes", "forced"),
    [("owner", False, 2, 1), ("web", False, 1, 1), ("superuser", True, 2, 2)],
)
def test_row_security_applies_to_the_role(project, major, role, superuser, notes, forced):
    project.schema(TENANTS, "" if role == "owner" else f'role = "{role}"', postgres=major)
    project.write(
        "test_role.py",
        f"""
        import pytest

        @pytest.mark.parametrize("turn", [1, 2])
        def test_role(db, turn):
            assert db.value("select rolsuper from pg_roles where rolname = user") is {superuser}
            assert db.value("select count(*) from notes") == {notes}
            assert db.value("select count(*) from forced") == {forced}
            db.sql("insert into notes values ('a')")
        """,
    )
    project.pytest().expect(passed=2)


def test_a_role_that_no_migration_creates(project):
    project.schema(TENANTS, 'role = "wbe"')
    assert 'did you mean "web"' in project.pytest().refused("X_CONFIG_INVALID").output


@pytest.mark.oldest_too
@pytest.mark.in_full
def test_migrations_do_what_needs_a_superuser_and_tests_cannot(project, major):
    project.schema(
        """
        create extension pageinspect;
        create table notes (id int primary key);
        create function noticed() returns event_trigger language plpgsql as 'begin end';
        create event trigger noticing on ddl_command_end execute function noticed();
        create foreign data wrapper elsewhere;
        create publication everything for all tables;
        """,
        postgres=major,
    )
    project.write(
        "test_powers.py",
        """
        import hermetic, pytest

        @pytest.fixture(scope="module", autouse=True)
        def more_schema():
            import psycopg
            with psycopg.connect() as connection:
                connection.execute("alter table notes add body text")

        @pytest.mark.parametrize("turn", [1, 2])
        def test_powers(db, turn):
            assert db.value("select to_regproc('page_header') is not null")
            with pytest.raises(hermetic.HermeticError, match="permission denied"):
                db.sql("create extension pg_buffercache")
            db.sql("drop table notes")
        """,
    )
    project.pytest().expect(passed=2)


@pytest.mark.in_full
def test_several_databases_each_have_their_own_template_and_address(project):
    project.write("main.sql", "create table notes (body text)")
    project.write("reporting.sql", "create table totals (n int)")
    project.configure("""
        [tool.hermetic.database]
        migrate = { sql = "main.sql" }

        [tool.hermetic.databases.reporting.migrate]
        command = 'psql "$REPORTING_URL" -f reporting.sql'
        inputs = ["reporting.sql"]

        [tool.hermetic.env]
        REPORTING_URL = "{reporting.url}"
        REPLICA = "host={db.host} port={db.port} dbname={db.name} user={db.user}"
    """)
    project.write(
        "test_both.py",
        """
        import os
        import psycopg, pytest

        REPORTING, REPLICA = os.environ["REPORTING_URL"], os.environ["REPLICA"]

        @pytest.mark.parametrize("turn", range(4))
        def test_both(db, turn):
            db.sql("insert into notes values ('new')")
            with psycopg.connect(REPLICA) as replica, psycopg.connect(REPORTING) as reporting:
                assert replica.execute("table notes").fetchall() == [("new",)]
                reporting.execute("insert into totals values (1)")
                found = reporting.execute("select n, to_regclass('notes') from totals").fetchall()
                assert found == [(1, None)]
        """,
    )
    assert project.pytest("-n2").expect(passed=4).stderr.count("migrating") == 2
    project.write("main.sql", "create table notes (body varchar)")
    rebuilt = project.pytest().expect(passed=4).stderr
    assert rebuilt == "hermetic: migrating [tool.hermetic.database]: main.sql changed\n"
