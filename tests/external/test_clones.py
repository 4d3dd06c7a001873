"""A role that is not a superuser, and isolation = "clone"."""

import pytest

NOTES = "create table notes (id serial primary key, body text);"
CLONE = 'isolation = "clone"\n'
HELPERS = """
    import pytest

    def add(db, body):
        return db.value("insert into notes (body) values (%s) returning id", body)

    def bodies(db):
        return [row.body for row in db.sql("select body from notes order by id")]
"""


@pytest.fixture(autouse=True)
def ordinary_role(project, server):
    project.environment["TEST_DATABASE_URL"] = server.add_role("dev", "createdb")
    project.top = 'clock = "real"'
    project.schema(NOTES, CLONE)


def test_the_missing_grants_are_named_and_suffice(project, server):
    server.sql("alter role dev nocreatedb")
    assert 'fix: ALTER ROLE "dev" CREATEDB;' in project.pytest().refused("X_DB_PRIVILEGES").output
    project.schema(NOTES)
    output = project.pytest().refused("X_DB_PRIVILEGES").output
    assert 'fix: ALTER ROLE "dev" SUPERUSER;' in output
    assert CLONE.strip() in output
    assert server.databases() == []
    server.sql('ALTER ROLE "dev" SUPERUSER;')
    project.pytest().expect(passed=2)


def test_scopes_and_checkpoints(project, server, major):
    project.schema(f"create extension citext; {NOTES}", CLONE)
    project.write(
        "conftest.py",
        """
        import psycopg, pytest

        with psycopg.connect() as connection:
            connection.execute("create table at_import ()")

        @pytest.fixture(scope="session", autouse=True)
        def everywhere(db):
            db.sql("insert into notes (body) values ('session')")
        """,
    )
    project.write(
        "test_notes.py",
        HELPERS
        + """
    @pytest.fixture(scope="module", autouse=True)
    def here(db):
        add(db, "module")

    def test_checkpoint(db):
        assert add(db, "test") == 3
        with db.checkpoint():
            db.sql("drop table notes")
        assert bodies(db) == ["session", "module", "test"]

    def test_next(db):
        assert bodies(db) == ["session", "module"]
        assert add(db, "test") == 3
    """,
    )
    project.write(
        "test_other.py",
        HELPERS
        + """
    def test_other_module(db):
        assert bodies(db) == ["session"]
        assert db.sql("table at_import") == []
    """,
    )
    project.pytest().expect(passed=3)
    assert len(server.databases()) == 1


@pytest.mark.in_full
def test_workers(project, server):
    project.pytest("-n", "2").expect(passed=2)
    assert len(server.databases()) == 1


@pytest.mark.in_full
def test_pools_work_in_the_next_test(project):
    project.write(
        "test_notes.py",
        """
        import asyncio, os
        import asyncpg, psycopg_pool, pytest, sqlalchemy

        URL, INSERT = os.environ["DATABASE_URL"], "insert into notes default values returning id"

        @pytest.fixture(scope="session")
        def pools():
            async def create():
                return await asyncpg.create_pool(URL, min_size=1)

            engine = sqlalchemy.create_engine(URL)
            with asyncio.Runner() as loop, psycopg_pool.ConnectionPool(URL, min_size=1) as pool:
                asynchronous = loop.run(create())
                yield engine, pool, lambda: loop.run(asynchronous.fetchval(INSERT))
                asynchronous.terminate()
            engine.dispose()

        @pytest.mark.parametrize("turn", [1, 2])
        def test_pools(pools, turn):
            engine, pool, insert = pools
            with engine.begin() as connection:
                assert connection.exec_driver_sql(INSERT).scalar() == 1
            with pool.connection() as connection:
                assert connection.execute(INSERT).fetchone() == (2,)
            assert insert() == 3
        """,
    )
    project.pytest().expect(passed=2)


def test_reset_by_module(project):
    project.schema(NOTES, CLONE + 'reset = "module"')
    for name in ("test_notes.py", "test_other.py"):
        project.write(
            name,
            HELPERS
            + """
    @pytest.mark.parametrize("turn", [1, 2])
    def test_leans_on_the_last(db, turn):
        assert add(db, "row") == turn
    """,
        )
    project.pytest().expect(passed=4)


def test_forced_row_security_holds_and_hides_nothing_from_a_restore(project):
    policy = """
        alter table notes enable row level security, force row level security;
        create policy own on notes using (body = current_setting('app.tenant', true));
    """
    project.schema(NOTES + policy, CLONE)
    project.write(
        "test_notes.py",
        HELPERS
        + """
    @pytest.fixture(scope="module")
    def tenants(db):
        for tenant in "ab":
            db.sql(f"set app.tenant = {tenant}")
            add(db, tenant)

    @pytest.mark.parametrize("tenant", "ab")
    def test_own_rows(db, tenants, tenant):
        db.sql(f"set app.tenant = {tenant}")
        assert bodies(db) == [tenant]
    """,
    )
    project.pytest().expect(passed=2)


def test_what_a_clone_cannot_do_is_an_error_that_names_its_cause(project):
    project.write(
        "test_notes.py",
        HELPERS
        + """
    import psycopg

    @pytest.fixture(scope="module")
    def connections():
        yield (opened := [])
        for connection in opened:
            connection.close()

    @pytest.fixture(scope="module")
    def lock(connections):
        connections.append(psycopg.connect(autocommit=True))
        connections[-1].execute("select pg_advisory_lock(1)")

    @pytest.fixture(scope="session")
    def late(db):
        add(db, "late")

    def test_changes(db):
        with pytest.raises(Exception, match="X_TEST_FIXTURE_UNAVAILABLE"):
            db.changes()

    def test_leaks(connections):
        connections.append(psycopg.connect())
        connections[-1].execute("insert into notes default values")

    def test_under_a_lock(db, lock):
        assert bodies(db) == []

    def test_builds_on_its_rows(db, request):
        add(db, "early")
        request.getfixturevalue("late")
    """,
    )
    output = project.pytest().expect(passed=4, errors=3).output
    assert "X_DB_LOCK_LEAK: test_notes.py::test_leaks left an open transaction" in output
    assert "test_under_a_lock wrote could not be undone, since a wider fixture held" in output
    assert "X_DB_SCOPE_CONFLICT: test_notes.py::test_builds_on_its_rows" in output


@pytest.mark.in_full
def test_autovacuum_does_not_stop_a_clone_from_being_dropped(project):
    project.write(
        "test_notes.py",
        """
        def test_until_autovacuum_is_busy(db):
            db.sql('''create table big with (autovacuum_vacuum_cost_delay = 100,
                autovacuum_vacuum_cost_limit = 1) as select generate_series(1, 50000)''')
            db.sql("select pg_stat_force_next_flush()")
            while not db.sql("select from pg_locks where relation = 'big'::regclass"):
                db.sql("select pg_sleep(0.02)")

        def test_next(db):
            assert db.value("select to_regclass('big')") is None
        """,
    )
    project.pytest().expect(passed=2)
