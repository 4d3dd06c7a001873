"""Open transactions and locks belong to the test or fixture that made them."""

import pytest

LEAKS = [
    ("insert into users (name) values ('leak')", "open transaction"),
    ("select * from roles where id = 1 for update", "open transaction"),
    ("lock table roles", "open transaction"),
    ("alter table roles add x integer", "open transaction"),
    ("select lo_from_bytea(0, 'x')", "open transaction"),
    ("select pg_advisory_lock(7)", "advisory lock"),
]


@pytest.mark.parametrize(("statement", "what"), LEAKS)
def test_what_outlives_its_test_is_ended_and_named(notes, statement, what):
    notes.write(
        "test_it.py",
        f"""
        import psycopg, pytest

        @pytest.fixture(scope="session")
        def connections():
            leaking, bystander = psycopg.connect(), psycopg.connect()
            bystander.execute("table users")
            yield leaking, bystander
            leaking.close()
            bystander.close()

        def test_tidy(db, connections):
            test_culprit(db, connections)
            connections[0].execute("rollback; select pg_advisory_unlock_all()")

        def test_culprit(db, connections):
            db.sql("update roles set name = 'x' where id = 1")
            connections[0].execute({statement!r})

        def test_next(db, connections):
            db.sql("set lock_timeout = '20s'; select pg_advisory_lock(7); update roles set id = id")
            assert db.value("insert into users default values returning id") == 1
            found = connections[1].execute("select name from roles where id = 1")
            assert found.fetchone() == ("owner",)
        """,
    )
    run = notes.pytest().expect(passed=3, errors=1)
    assert "X_DB_LOCK_LEAK: test_it.py::test_culprit left an " + what in run.stdout
    assert statement in run.stdout


def test_a_test_that_fails_before_its_commit(each_major):
    each_major.write(
        "test_it.py",
        """
        import os, sqlalchemy

        engine = sqlalchemy.create_engine(os.environ["DATABASE_URL"].replace("://", "+psycopg2://"))

        def test_culprit():
            connection = engine.connect()
            insert = "insert into users (name) values ('token: ' || 'hunter' || 2)"
            connection.exec_driver_sql(insert)
            assert False

        def test_next():
            with engine.begin() as connection:
                insert = "insert into users default values returning id"
                assert connection.exec_driver_sql(insert).scalar() == 1
        """,
    )
    run = each_major.pytest("--tb=line", "--show-capture=all", "--tb=short").expect(1, failed=1)
    assert "X_DB_LOCK_LEAK: test_it.py::test_culprit" in run.stdout
    assert "insert into users (name) values ('***' || '***' || 2)" in run.stdout


@pytest.mark.oldest_too
def test_a_wider_fixtures_transaction_and_lock_are_left_alone(each_major):
    each_major.write(
        "test_a.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="module")
        def held():
            with psycopg.connect() as connection:
                connection.execute("select pg_advisory_lock(7)")
                connection.execute("insert into users (name, role_id) values ('held', 2)")
                yield connection

        @pytest.mark.parametrize("again", range(3))
        def test_it(db, held, again):
            assert held.execute("select id, name from users").fetchall() == [(1, "held")]
            assert db.value("select pg_try_advisory_lock(7)") is False
            assert db.value("insert into users default values returning id") == 2
            # The held row locks this parent against deletion.
            assert db.value("select name from roles where id = 2") == "editor"
            db.sql("update roles set id = id where id < 3")
            held.execute("savepoint s; insert into users default values; rollback to s")

        def test_commits_it(held):
            held.commit()

        def test_the_rows_are_still_the_fixtures(db, held):
            assert db.sql("select name from users") == [("held",)]
        """,
    )
    each_major.write("test_b.py", "def test_it(db): assert db.sql('table users') == []")
    each_major.pytest().expect(passed=6)


def test_a_parent_that_a_fixtures_transaction_has_locked_is_restored(project):
    project.schema(
        """
        create table plans (id integer primary key, seats integer);
        create table orgs (plan integer references plans);
        insert into plans values (1, 5), (2, 50);
        """
    )
    project.write(
        "test_it.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="module")
        def held():
            with psycopg.connect() as connection:
                connection.execute("insert into orgs values (1)")
                yield connection

        @pytest.mark.parametrize("again", range(2))
        def test_it(db, held, again):
            assert held.execute("select seats from orgs join plans on id = plan").fetchone() == (5,)
            db.sql("update plans set seats = 0")
        """,
    )
    project.pytest().expect(passed=2)


@pytest.mark.in_full
def test_the_rollback_recipe_keeps_working(notes):
    notes.write(
        "test_it.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="module")
        def outer():
            with psycopg.connect() as connection, connection.transaction(force_rollback=True):
                yield connection

        @pytest.mark.parametrize("again", range(3))
        def test_it(outer, again):
            with outer.transaction(force_rollback=True):
                made = outer.execute("insert into users default values returning id")
                assert made.fetchone() == (1,)
        """,
    )
    notes.pytest().expect(passed=3)


def test_a_write_hidden_in_a_fixtures_transaction_is_found(notes):
    notes.write(
        "test_it.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="module")
        def held():
            connection = psycopg.connect()
            connection.execute("insert into roles (name) values ('fixture')")
            yield connection
            connection.close()

        def test_culprit(held):
            held.execute("insert into roles (name) values ('same')")

        def test_next(db):
            db.sql("set lock_timeout = '20s'; insert into roles (name) values ('same')")
        """,
    )
    assert "test_culprit left an open" in notes.pytest().expect(passed=2, errors=1).stdout


def test_a_fixture_that_leaves_its_transaction_open_is_named(notes):
    notes.write(
        "test_a.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="session")
        def connection():
            connection = psycopg.connect()
            yield connection
            connection.close()

        @pytest.fixture(scope="module")
        def careless(connection):
            connection.execute("delete from roles")

        def test_it(careless):
            pass
        """,
    )
    notes.write(
        "test_b.py", "def test_it(db): assert len(db.sql('delete from roles returning id')) == 3"
    )
    assert 'the module fixture "careless" left' in notes.pytest().expect(2, errors=1).stdout


def test_a_fixtures_lock_in_the_way_of_the_reset_does_not_hang_it(notes):
    notes.write(
        "test_it.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="module")
        def held():
            connection = psycopg.connect()
            connection.execute("select from roles where id = 1 for update")
            yield connection
            connection.close()

        def test_culprit(db, held):
            db.sql("insert into roles (name) values ('new')")
            held.execute("select from roles for update")

        def test_next(db):
            assert db.value("select count(*) from roles") == 3
        """,
    )
    assert "X_DB_LOCK_LEAK" in notes.pytest().expect(passed=2, errors=1).stdout
