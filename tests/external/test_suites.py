"""What the tests and the app see on another's server."""

import pytest

SCHEMA = """
    create extension pg_buffercache;
    create schema "My App";
    create table "My App".notes (id serial primary key, tenant text);
    insert into "My App".notes (tenant) values ('a'), ('b');
    alter table "My App".notes enable row level security;
    create policy own on "My App".notes using (tenant = current_setting('app.tenant'));
    do $$ begin create role web; exception when duplicate_object then null; end $$;
    alter role web set app.tenant = 'a';
    grant usage on schema "My App" to web;
    grant select on "My App".notes to web;
    select current_database() as here \\gset
    alter database :here set search_path = "My App", public;
    revoke all on database :here from public;
    grant connect on database :here to web;
"""


@pytest.mark.oldest_too
@pytest.mark.in_full
def test_the_app_is_an_ordinary_owner_and_schema_changes_are_undone(project, server, major):
    project.schema(SCHEMA)
    project.write(
        "test_notes.py",
        """
        import pytest

        @pytest.fixture(scope="module")
        def wide(db):
            db.sql("create table extra as select 1 as n")
            db.sql("insert into notes (tenant) values ('c')")

        @pytest.mark.parametrize("turn", [1, 2])
        def test_owner(db, wide, turn):
            powers = "select bool_or(rolsuper or rolbypassrls) from pg_roles"
            assert db.value(f"{powers} where pg_has_role(session_user, oid, 'member')") is False
            assert db.value("select has_database_privilege('public', %s, 'temp')",
                            db.value("select current_database()")) is False
            assert db.value("select count(*) from notes, extra") == 3
            db.sql("alter table notes drop column tenant cascade")
            db.sql("drop table extra")
        """,
    )
    project.pytest().expect(passed=2)
    assert len(server.databases()) == 1


def test_a_configured_role_has_its_policies_and_settings(project, server, major):
    project.schema(SCHEMA, 'role = "web"')
    project.write(
        "test_notes.py",
        """
        import pytest

        @pytest.mark.parametrize("first", ["select", "reset all", "discard all", "reset role"])
        def test_role(db, first):
            db.sql(first)
            assert db.value("select current_user") == "web"
            assert [row.tenant for row in db.sql("select tenant from notes")] == ["a"]
        """,
    )
    project.pytest().expect(passed=4)
    assert server.sql("select rolpassword from pg_authid where rolname = 'web'") == [[None]]
    assert server.roles("rolcanlogin") == []


def test_a_superuser_role_does_not_outlive_the_run(project, server):
    project.schema("create table notes ()", 'role = "superuser"')
    project.write(
        "test_notes.py",
        """
        def test_superuser(db):
            assert db.value("show is_superuser") == "on"
            db.sql("create database forgotten")
        """,
    )
    project.pytest().expect(passed=1)
    assert server.roles("(rolsuper or rolcanlogin)") == []


def test_a_role_that_an_earlier_build_created_is_explained(project, server):
    server.sql("create role web")
    project.schema("create role web")
    assert "duplicate_object" in project.pytest().refused("X_MIGRATION_FAILED").output


@pytest.mark.in_full
def test_a_suite_that_reads_the_variable_gets_its_own_clone(project, server):
    project.write(
        "conftest.py",
        """
        import os, psycopg

        with psycopg.connect(os.environ["TEST_DATABASE_URL"]) as connection:
            connection.execute("insert into notes default values")
        os.environ["TEST_DATABASE_URL"] += "?application_name=suite"
        """,
    )
    project.write(
        "test_notes.py",
        """
        import os, pytest

        @pytest.mark.parametrize("turn", [1, 2])
        def test_own(db, turn):
            assert os.environ["TEST_DATABASE_URL"] == db.url + "?application_name=suite"
            assert db.value("select count(*) from notes") == 1
        """,
    )
    project.pytest().expect(passed=2)
    project.pytest("-n", "2").expect(passed=2)
    assert len(server.databases()) == 1


def test_a_value_that_conftest_loads_does_not_select_a_server_for_workers(project, server):
    del project.environment["TEST_DATABASE_URL"]
    loads = f"import os; os.environ.setdefault('TEST_DATABASE_URL', {server.url()!r})"
    project.write("conftest.py", loads)
    server.forget()
    project.pytest("-n", "1").expect(passed=2)
    assert server.visits() == 0


def test_two_databases_get_a_template_and_a_clone_each(project, server):
    project.write("reports.sql", "create table reports ()")
    project.schema(
        "create table notes ()",
        """
        [tool.hermetic.databases.reporting]
        migrate = { sql = "reports.sql" }
        """,
    )
    project.write(
        "test_notes.py",
        """
        def test_apart(databases):
            tables = "select tablename from pg_tables where schemaname = 'public'"
            found = {name: database.value(tables) for name, database in databases.items()}
            assert found == {"db": "notes", "reporting": "reports"}
        """,
    )
    project.pytest().expect(passed=1)
    assert len(server.databases()) == len(server.databases("hermetic_template_")) == 2
