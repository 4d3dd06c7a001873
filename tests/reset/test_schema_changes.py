"""A changed schema is restored, with the rows of the scopes around it."""

import pytest

from hermetic.postgres import binaries

CHANGES = [
    "alter table users add column age integer default 3",
    "alter table users rename to people; create table users (other text)",
    "drop schema public cascade; create schema public",
    "alter table roles alter id type integer using id + 0; delete from users",
    "create table extra (id serial, user_id integer references users);"
    "insert into extra default values",
    "create type mood as enum ('ok'); create view v as table users; create index on users (name)",
    "create or replace function answer() returns integer language sql as 'select 0'",
    "create table gone (id integer); drop table gone",
    "alter sequence notes_id_seq restart with 70",
    "alter database hermetic_test set work_mem = '7MB'",
    "revoke connect on database hermetic_test from public",
    "grant select on users to public",
    "comment on table users is 'changed'",
    "create extension citext",
    "create materialized view m as table roles; refresh materialized view m",
]

CHECK = f"""
    import os, re, subprocess
    import pytest

    def dump():
        text = subprocess.check_output([os.environ["DUMP_PROGRAM"], "--create"], text=True)
        return re.sub(r"restrict \\w+", "", text).splitlines()

    @pytest.fixture(scope="module")
    def expected(db, wide):
        db.sql("insert into users (name, role_id) values ('module', 2)")
        db.sql("update roles set name = 'edited' where id = 2")
        db.sql("select lo_from_bytea(7, 'kept')")
        return dump()

    @pytest.mark.parametrize("change", {CHANGES!r} + ["select 1"])
    def test_it(db, expected, change):
        assert dump() == expected
        db.sql("insert into users (name) values ('test')")
        db.sql(change)
"""


@pytest.mark.parametrize(
    "wide", ["select 1", "create table made (id serial); insert into made default values"]
)
def test_each_kind_of_change(notes, major, wide):
    function = "create function answer() returns integer language sql as 'select 42';"
    notes.schema(notes.notes_schema + function, postgres=major)
    notes.write(
        "conftest.py",
        f"""
        import pytest

        @pytest.fixture(scope="session")
        def wide(db):
            db.sql("insert into users (name) values ('session')")
            db.sql("{wide}")
        """,
    )
    notes.write("test_a.py", CHECK)
    notes.write(
        "test_b.py",
        """
        def test_the_modules_rows_can_still_be_undone(db):
            assert db.sql("select name from users") == [("session",)]
            assert db.sql("select name from roles") == [("owner",), ("editor",), ("viewer",)]
            assert db.value("insert into users default values returning id") == 2
            assert db.sql("table pg_largeobject_metadata") == []
        """,
    )
    program = binaries.for_client(int(major)).program("pg_dump")
    notes.pytest(DUMP_PROGRAM=program).expect(passed=len(CHANGES) + 2)


@pytest.mark.in_full
def test_create_all_at_conftest_import(project):
    project.configure("[tool.hermetic.database]")
    project.write(
        "conftest.py",
        """
        import os
        import sqlalchemy as sa

        engine = sa.create_engine(os.environ["DATABASE_URL"].replace("://", "+psycopg://"))
        metadata = sa.MetaData()
        things = sa.Table("things", metadata, sa.Column("id", sa.Integer, primary_key=True))
        metadata.create_all(engine)

        def pytest_unconfigure():
            engine.dispose()
        """,
    )
    project.write(
        "test_it.py",
        """
        import pytest
        from conftest import engine, metadata, things

        @pytest.mark.parametrize("drop", [False, True, False, True, False])
        def test_it(db, drop):
            with engine.begin() as connection:
                assert connection.scalar(things.insert().returning(things.c.id)) == 1
            assert [change.table for change in db.changes()] == ["things"]
            if drop:
                metadata.drop_all(engine)
        """,
    )
    project.pytest().expect(passed=5)
    project.pytest("-n", "2").expect(passed=5)


LATE = """
    import pytest

    @pytest.fixture(scope="module")
    def early(db):
        db.sql("{}")

    @pytest.fixture(scope="session")
    def late(db):
        db.sql("{}")
"""
ADD_USER = "insert into users (name) values ('x')"
ALTER = "alter table roles add column extra integer default 1"
CREATE = "create table {0} (id serial); insert into {0} default values"


@pytest.mark.parametrize(
    ("early", "late", "users", "tables"),
    [
        (ADD_USER, CREATE.format("late"), 0, ["late"]),
        (ALTER, ADD_USER, 1, []),
        (CREATE.format("early"), ADD_USER, 1, []),
        (CREATE.format("early"), CREATE.format("late"), 0, ["late"]),
    ],
)
def test_ddl_lasts_as_long_as_its_fixture(notes, early, late, users, tables):
    notes.write("conftest.py", LATE.format(early, late))
    notes.write("test_a.py", "def test_first(early): pass\ndef test_second(late): pass")
    notes.write(
        "test_b.py",
        f"""
        import pytest

        @pytest.mark.parametrize(
            "change", ["delete from users", "drop table users cascade", "select"]
        )
        def test_it(db, change):
            assert db.value("select count(*) from users") == {users}
            assert db.sql("table roles")[0] == (1, "owner")
            made = db.sql("select tablename from pg_tables where tablename in ('early', 'late')")
            assert [name for name, in made] == {tables}
            for name in {tables}:
                assert db.sql(f"insert into {{name}} default values returning id") == [(2,)]
            db.sql(change)
        """,
    )
    notes.pytest().expect(passed=5)


@pytest.mark.parametrize(
    ("early", "late"),
    [
        (CREATE.format("early"), "insert into early default values"),
        (ALTER, "insert into roles (name) values ('new')"),
        (ALTER, CREATE.format("late")),
    ],
)
@pytest.mark.in_full
def test_a_fixture_that_builds_on_a_narrower_ones_ddl(notes, early, late):
    notes.write("conftest.py", LATE.format(early, late))
    notes.write("test_a.py", "def test_first(early): pass\ndef test_second(late): pass")
    notes.write(
        "test_b.py",
        """
        import pytest

        @pytest.mark.parametrize("again", range(2))
        def test_the_run_goes_on(db, again):
            db.sql("drop table users cascade")
        """,
    )
    assert "X_DB_SCOPE_CONFLICT" in notes.pytest().expect(passed=4, errors=1).stdout


def test_pools_work_in_the_next_test(notes):
    notes.schema(notes.notes_schema, top="allow_sqlite = true")
    notes.write(
        "test_it.py",
        """
        import asyncio, os
        import asyncpg, psycopg2.pool, psycopg_pool, pytest, sqlalchemy
        from sqlalchemy.ext.asyncio import create_async_engine

        URL = os.environ["DATABASE_URL"]
        QUERY = "select count(*) from roles"

        @pytest.fixture(scope="session")
        def query_all():
            engines = [
                sqlalchemy.create_engine(URL.replace("://", f"+{driver}://"))
                for driver in ("psycopg", "psycopg2", "pg8000")
            ]
            memory = sqlalchemy.create_engine("sqlite://")
            with memory.begin() as connection:
                connection.exec_driver_sql("create table roles as values (1), (2), (3)")
            modern = psycopg_pool.ConnectionPool(URL, min_size=3, open=True)
            old = psycopg2.pool.ThreadedConnectionPool(2, 4, URL)
            async_engine = create_async_engine(URL.replace("://", "+asyncpg://"))

            async def open_pools():
                pool = psycopg_pool.AsyncConnectionPool(URL, min_size=3, open=False)
                await pool.open(wait=True)
                return pool, await asyncpg.create_pool(URL, min_size=3)

            async def query_async():
                async with async_engine.connect() as one, modern_async.connection() as two:
                    return [
                        await one.scalar(sqlalchemy.text(QUERY)),
                        (await (await two.execute(QUERY)).fetchone())[0],
                        *await asyncio.gather(*(raw.fetchval(QUERY) for _ in range(3))),
                    ]

            def query_all():
                counts = runner.run(query_async())
                for engine in (*engines, memory):
                    with engine.connect() as connection:
                        counts.append(connection.scalar(sqlalchemy.text(QUERY)))
                with modern.connection() as connection:
                    counts.append(connection.execute(QUERY).fetchone()[0])
                cursor = (connection := old.getconn()).cursor()
                cursor.execute(QUERY)
                counts.append(cursor.fetchone()[0])
                old.putconn(connection)
                return counts

            with asyncio.Runner() as runner:
                modern_async, raw = runner.run(open_pools())
                yield query_all
                for closing in (modern_async.close(), raw.close(), async_engine.dispose()):
                    runner.run(closing)
            for engine in (*engines, memory):
                engine.dispose()
            modern.close()
            old.closeall()

        @pytest.mark.parametrize("change", [
            "alter table roles add x integer", "alter table roles add x integer",
            "create table added ()", "select",
        ])
        def test_it(db, query_all, change):
            assert query_all() == [3] * 11
            db.sql(change)
        """,
    )
    notes.pytest().expect(passed=4)


def test_only_a_real_schema_change_ends_connections(notes):
    notes.write(
        "test_it.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="session")
        def held():
            with psycopg.connect(autocommit=True) as connection:
                yield connection

        @pytest.mark.parametrize("change", [
            "create temp table t (id serial primary key); create index on t (id); drop table t",
            "truncate roles restart identity cascade",
            "create table if not exists users ()",
            "begin; drop table notes; rollback",
            "create table added (id serial primary key); insert into added default values",
            "create table added (id serial primary key); drop table added",
            "select",
        ])
        def test_it(db, held, change):
            found = held.execute("select count(*), to_regclass('added') from roles")
            assert found.fetchone() == (3, None)
            db.sql(change)
        """,
    )
    notes.pytest().expect(passed=7)
