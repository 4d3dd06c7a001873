"""Rows that Postgres would not take again, or that Python cannot hold."""

CONNECTED = """
    import psycopg, pytest

    @pytest.fixture(scope="session", autouse=True)
    def lasting():
        with psycopg.connect(autocommit=True) as connection:
            yield connection
"""


def test_checks_that_old_rows_fail_end_no_connection(project, major):
    project.schema(
        """
        create table old (id integer primary key, n integer not null);
        insert into old values (1, 1), (2, 2), (3, -3);
        alter table old add check (n > 0) not valid;
        """,
        postgres=major,
    )
    project.write("conftest.py", CONNECTED)
    project.write(
        "test_it.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="module")
        def tenant(db):
            db.sql('''
                create schema a; set search_path = a;
                create function inner_f(int) returns int language sql immutable as 'select $1';
                create function f(int) returns int language plpgsql immutable
                    as 'begin return inner_f($1); end';
                create table z (id int); create index on z (f(id)); insert into z values (1), (2);
                reset search_path
            ''')

        @pytest.mark.parametrize("again", range(3))
        def test_it(lasting, tenant, again):
            assert lasting.execute("table old").fetchall() == [(1, 1), (2, 2), (3, -3)]
            assert lasting.execute("delete from a.z").rowcount == 2
            lasting.execute("update old set n = 9 where id = 1")
            with pytest.raises(psycopg.errors.CheckViolation):
                lasting.execute("update old set n = -9")
        """,
    )
    project.pytest().expect(passed=3)


def test_values_beyond_python_come_as_text_and_spoil_no_report(project):
    project.schema("create table odd (body jsonb, during tstzrange)")
    project.write(
        "test_it.py",
        """
        import pytest

        def test_huge(db):
            db.sql("insert into odd values ('1e5000', '[2020-01-01,infinity)')")
            [change] = db.changes()
            assert change.after.body == "1" + "0" * 5000
            assert change.after.during.endswith(",infinity)")

        @pytest.mark.parametrize("depth", [700, 1500])
        def test_deep(db, depth):
            db.sql("insert into odd values (%s)", "[" * depth + "]" * depth)
            assert False
        """,
    )
    assert project.pytest().expect(passed=1, failed=2).stdout.count("insert odd: body=") == 2


def test_rows_of_create_table_as_are_changes(notes):
    notes.write(
        "test_it.py",
        """
        import pytest

        @pytest.mark.parametrize("again", range(2))
        def test_it(db, again):
            db.sql("create table copied as table roles; delete from copied where id > 1")
            assert [(c.kind, c.after.name) for c in db.changes()] == [("insert", "owner")]
        """,
    )
    notes.pytest().expect(passed=2)


def test_a_fixtures_extension_keeps_its_owner(notes):
    notes.write(
        "test_it.py",
        """
        import pytest

        @pytest.fixture(scope="module")
        def extension(db):
            db.sql("create extension citext")

        @pytest.mark.parametrize("again", range(3))
        def test_it(db, extension, again):
            db.sql("drop extension citext")
        """,
    )
    notes.pytest().expect(passed=3)


def test_a_reset_that_fails_names_the_test_and_stops_the_run_once(project):
    project.schema(
        """
        create function fine(integer) returns integer language plpgsql immutable as $$
        begin
            if current_setting('session_replication_role') = 'replica' then raise 'no'; end if;
            return $1;
        end $$;
        create table t (n integer);
        create index on t (fine(n));
        """
    )
    project.write(
        "test_it.py",
        """
        import pytest

        @pytest.fixture(scope="module", autouse=True)
        def row(db):
            db.sql("insert into t values (1)")

        def test_first(db):
            db.sql("delete from t")

        def test_second(): pass
        def test_third(): pass
        """,
    )
    run = project.pytest("-rN").expect(passed=1, errors=1).refused("X_DB_RESET_FAILED")
    assert "after test_it.py::test_first" in run.stdout


def test_keep_db_keeps_what_a_failing_teardown_saw(notes):
    notes.write(
        "test_it.py",
        """
        import pytest

        @pytest.fixture
        def failing():
            yield
            raise RuntimeError

        def test_it(db, failing):
            db.sql("insert into users (name) values ('kept')")
        """,
    )
    assert "hermetic db shell" in notes.pytest("--keep-db").expect(passed=1, errors=1).stdout
    assert notes.hermetic("db", "shell", "--", "-Atc", "select name from users").stdout == "kept\n"
