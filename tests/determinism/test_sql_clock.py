"""The clock in Postgres."""

import pytest
import stand_in

from hermetic.postgres import binaries

SCHEMA = """
    create domain stamp as timestamptz default current_timestamp;
    create table things (
        id serial primary key,
        a timestamptz default now(),
        b timestamptz default CURRENT_TIMESTAMP check (b <= current_timestamp),
        c timestamp(3) default localtimestamp(3),
        d stamp,
        e timestamptz,
        f timestamptz,
        day date default current_date,
        old_day date default ('now'::text)::date,
        note text default 'current_date'
    );
    create function stamp_it() returns trigger language plpgsql as $$
    begin
        new.e := Current_Timestamp;  -- not 'now'::timestamptz
        new.f := coalesce(new.f, clock_timestamp());
        return new;
    end $$;
    create trigger stamp before insert on things for each row execute function stamp_it();
    create function atomic(at timestamptz default current_timestamp) returns timestamptz
        return least(at, current_timestamp(2));
    create function quoted() returns date language sql as 'select current_date where ''a'' = ''a''';
    create view fresh as select id, current_date from things where day = current_date;
    create policy recent on things using (a > current_timestamp - interval '1 day');
    insert into things (f) values (current_timestamp);
    copy things (note) from stdin;
    current_date
    \\.
""".replace("\n    ", "\n")

FORMS = """
    import asyncio, os, subprocess
    from datetime import UTC, datetime, timedelta
    import asyncpg, hermetic, pg8000.dbapi, psycopg, psycopg2, psycopg2.sql, pytest

    def check(row, now):
        assert {row.a, row.b, row.c.replace(tzinfo=UTC), row.d, row.e, row.f} == {now}
        assert {row.day, row.old_day} == {now.date()}
        assert row.note == "current_date"

    def test_seeded_rows(db, clock):
        first, second = db.sql("table things")
        check(first, clock.now()), check(second, clock.now())

    @pytest.mark.parametrize("to", ["2001-02-03T04:05:06.700Z", "9000-01-01T00:00Z", "1950-01-01T00:00Z"])
    def test_stored_forms(db, clock, to):
        now = clock.set(to)
        check(db.sql("insert into things default values returning *")[0], now)
        assert [tuple(row) for row in db.sql("table fresh")] == [(3, now.date())]
        assert tuple(db.sql("select atomic(), quoted()")[0]) == (now, now.date())

    def test_every_function_in_an_open_transaction(db, clock):
        with psycopg.connect() as connection:
            connection.execute("set transaction isolation level repeatable read, read only")
            for _ in range(8):  # It is prepared after the fifth.
                now = clock.advance("1d1us")
                assert set(connection.execute('''
                    select now(), statement_timestamp(), transaction_timestamp(), clock_timestamp(),
                        current_timestamp, localtimestamp::timestamptz, timeofday()::timestamptz,
                        current_date + current_time, (current_date + localtime)::timestamptz
                ''').fetchone()) == {now}
        assert db.value("select age('2029-01-15'::timestamp)::text") == "1 year"
        assert db.sql("select current_date")[0].current_date == now.date()

    QUERY = "select current_timestamp"

    def test_every_driver(db, clock):
        now = clock.advance("1h")
        with psycopg.connect() as c:
            for cursor in (c.cursor(), psycopg.ClientCursor(c), c.cursor("named")):
                with cursor:
                    assert cursor.execute(QUERY).fetchone() == (now,)
            for cursor in (c.cursor(), psycopg.ClientCursor(c)):
                assert list(cursor.stream(QUERY)) == [(now,)]
                cursor.executemany("insert into things (id, f) values (%(current_date)s, current_timestamp)",
                    [{"current_date": n} for n in (11, 12)])
                assert c.execute("delete from things where f = %s", [now]).rowcount == 2
        c = psycopg2.connect("application_name=it")
        assert c.dsn == "application_name=it"
        for query in (QUERY, QUERY.encode(), psycopg2.sql.SQL(QUERY)):
            (cursor := c.cursor()).execute(query=query)
            assert cursor.fetchone() == (now,)
        c.close()
        parts = {key: os.environ["PG" + key.upper()] for key in ("host", "user", "password", "database")}
        c = pg8000.dbapi.connect(port=int(os.environ["PGPORT"]), **parts)
        for arguments in ([QUERY], [QUERY + " where %s", [True]]):
            (cursor := c.cursor()).execute(*arguments)
            assert cursor.fetchone() == [now]
        c.close()

        async def asynchronously():
            c = await asyncpg.connect(db.url)
            await c.execute("update things set f = current_timestamp")
            assert await c.fetchval(QUERY) == await c.fetchval("select min(f) from things") == now
            await c.close()
            async with await psycopg.AsyncConnection.connect() as c:
                assert await (await c.execute(QUERY)).fetchone() == (now,)
        asyncio.run(asynchronously())

    @pytest.fixture(scope="module")
    def by_psql():
        subprocess.run([os.environ["PSQL"], "-v", "ON_ERROR_STOP=1", "-c", '''
            create table later (n int, at timestamptz default current_timestamp(1),
                check (at::date = current_date));
            create view later_view as select localtimestamp(0)::timestamptz as at;
            create table split (n int, at timestamptz) partition by list (n);
            create table part partition of split default;
            alter table split alter at set default current_timestamp
        '''], check=True)

    @pytest.mark.parametrize("again", range(2))
    def test_what_psql_stores_follows_also_in_a_new_clone(db, clock, by_psql, again):
        now = clock.advance("2d")
        assert db.value("insert into later default values returning at") == now
        assert db.value("table later_view") == now
        assert db.value("insert into part default values returning at") == now
        with db.checkpoint():
            db.sql("alter table things add x int")
        assert db.value("select now()") == now

    def test_a_database_of_the_suites_own(db, clock):
        db.sql("create database own")
        with psycopg.connect(dbname="own") as connection:
            now = clock.advance("1d")
            assert connection.execute("select now(), current_timestamp").fetchone() == (now, now)
        db.sql("drop database own")

    @pytest.mark.parametrize("mode", [pytest.param(m, marks=pytest.mark.clock(m)) for m in ("ticking", "real")])
    def test_running_clocks(db, mode):
        before = datetime.now(UTC)
        assert before < db.value("insert into things default values returning b") < datetime.now(UTC)
        assert (before.date().isoformat() == "2030-01-07") == (mode == "ticking")

    @pytest.mark.clock("real")
    def test_literals_on_the_real_clock(db):
        assert db.value("select 'now'::timestamptz = now()")

    def test_an_index_still_serves(db):
        db.sql("create index on things (a); set enable_seqscan = off")
        assert "Index Cond" in str(db.sql("explain select * from things where a < current_timestamp"))
"""


@pytest.mark.oldest_too
def test_every_form_follows(project, major):
    project.schema(SCHEMA, postgres=major)
    project.write("test_it.py", FORMS)
    project.pytest(PSQL=binaries.for_client(int(major)).program("psql")).expect(passed=13)


@pytest.fixture(scope="module")
def untouched():
    with stand_in.running("18") as server:
        yield server


def test_definitions_read_as_on_a_plain_server(project, untouched):
    project.schema(SCHEMA, postgres=18)
    project.write(
        "show.sql",
        """
        select pg_get_functiondef(oid) from pg_proc where pronamespace = 'public'::regnamespace;
        select column_default from information_schema.columns where table_name = 'things'
        order by ordinal_position;
        select definition from pg_views where schemaname = 'public';
        select qual from pg_policies;
        select pg_get_constraintdef(oid) from pg_constraint where conrelid = 'things'::regclass
        order by conname;
        """,
    )
    psql = [untouched.programs.program("psql"), untouched.url(), "-XAtq"]
    assert project.run([*psql, "-f", "schema.sql"]).stderr == ""
    expected = project.run([*psql, "-f", "show.sql"]).stdout
    assert expected.upper().count("CURRENT_TIMESTAMP") == 6
    assert project.hermetic("db", "shell", "--", "-XAtq", "-f", "show.sql").stdout == expected


def test_an_external_server(project, untouched):
    project.schema(SCHEMA)
    project.write("test_it.py", FORMS)
    variables = {"TEST_DATABASE_URL": untouched.url(), "PSQL": untouched.programs.program("psql")}
    project.pytest("-k", "not own", **variables).expect(passed=12)
    assert untouched.column("select now() < '2030-01-07' or now() > '2030-01-08'") == [True]

    project.schema("create table notes ()", 'isolation = "clone"')
    url = untouched.add_role("dev", "createdb")
    assert (
        'clock = "real"'
        in project.pytest(TEST_DATABASE_URL=url).refused("X_CLOCK_UNAVAILABLE").output
    )


def test_a_clock_that_does_not_work_is_refused_at_start_up(project):
    project.schema("""
        create or replace function pg_catalog.clock_timestamp() returns timestamptz
        language internal as 'clock_timestamp'
    """)
    project.pytest().refused("X_CLOCK_UNAVAILABLE")


def test_a_form_that_cannot_follow_fails_even_when_swallowed(project):
    project.schema("create table things (at timestamptz, word text)")
    project.write(
        "test_it.py",
        """
        import contextlib, psycopg, pytest

        @pytest.mark.parametrize("form", ["'now'::timestamptz", "date 'today'", "at < 'tomorrow'"])
        def test_swallows(form):
            with contextlib.suppress(Exception), psycopg.connect() as connection:
                connection.execute(f"select {form} from things")

        def test_words(db):
            db.sql("select 'now' as date, '{}'::jsonb ->> 'today' from things where word <> 'now'")
        """,
    )
    run = project.pytest().expect(passed=1, failed=3)
    assert "X_CLOCK_UNFOLLOWED" in run.stdout
    assert "Postgres reads date 'today' from the real clock" in run.stdout
    assert "test_it.py:7" in run.stdout


def test_in_a_migration_such_a_form_is_the_frozen_instant(project):
    project.schema("""
        create table things (a timestamptz default 'now()', b timestamp);
        insert into things (b) values ('tomorrow 10:00'::timestamp);
    """)
    shown = project.hermetic("db", "shell", "--", "-Atc", "table things").stdout
    assert shown == "2030-01-07 09:00:00+00|2030-01-08 10:00:00\n"


@pytest.mark.in_full
def test_migration_commands_share_the_clock_and_seed_which_key_the_template(project):
    project.write(
        "migrate.py",
        """
        import datetime, uuid, psycopg

        with psycopg.connect() as c:
            c.execute("create table if not exists seeded (id uuid unique, at date, sql_id uuid, day date)")
            c.execute("insert into seeded values (%s, %s, gen_random_uuid(), current_date)",
                [uuid.uuid4(), datetime.date.today()])
        """,
    )
    project.configure("""
        [tool.hermetic.database]
        migrate = { command = "python migrate.py && python migrate.py", inputs = ["migrate.py"] }
    """)

    def seeded(**variables):
        run = project.hermetic("db", "shell", "--", "-Atc", "table seeded", **variables)
        return run.stdout, run.stderr

    first, _ = seeded()
    assert first.count("2030-01-07") == 4
    rows, said = seeded(HERMETIC_NOW="2031-01-01T00:00:00Z")
    assert ("the clock changed" in said, rows) == (True, first.replace("2030-01-07", "2031-01-01"))
    rows, said = seeded(HERMETIC_NOW="2031-01-01T00:00:00Z", HERMETIC_SEED="1")
    assert ("the seed changed" in said, rows[:36] in first) == (True, False)


def test_a_failed_test_is_told_of_a_tie(project):
    project.schema("create table notes (id serial primary key, created_at timestamp default now())")
    project.write(
        "test_it.py",
        """
        import pytest

        @pytest.mark.parametrize("gap", ["0s", "1s"])
        def test_it(db, clock, gap):
            for _ in range(2):
                clock.advance(gap)
                db.sql("insert into notes default values")
            assert False
        """,
    )
    tied, apart = project.pytest().expect(failed=2).stdout.split("_ test_it[1s] _")
    assert "tie on the frozen instant in notes.created_at" in tied
    assert "frozen instant" not in apart
