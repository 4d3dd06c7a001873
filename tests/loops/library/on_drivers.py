import asyncio
import os
from contextlib import closing
from functools import cache

import alchemy
import by_hand
import pytest
import sqlalchemy as sa
from drivers import DRIVERS, connect, fetching
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from hermetic.loops.recording import recording

forms = pytest.mark.parametrize("form", ["loop", "repaired"])
kinds = pytest.mark.parametrize("kind", ["lazy", "key", "prefetch", "raw"])


@cache
def engine(driver, create=sa.create_engine):
    return create(url(driver))


def url(driver):
    return os.environ["DATABASE_URL"].replace("://", f"+{driver}://")


@forms
@kinds
@pytest.mark.parametrize("driver", DRIVERS)
def test_by_hand(statements, driver, kind, form):
    async def run():
        async with fetching(driver) as fetch:
            await getattr(by_hand, form)(kind, fetch)

    asyncio.run(run())
    assert statements.count("select") == (7 if form == "loop" else 2)


@forms
@kinds
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2", "pg8000"])
@pytest.mark.parametrize("way", ["sync"])
def test_alchemy(statements, way, driver, kind, form):
    with sa.orm.Session(engine(driver)) as session:
        assert len(alchemy.loop(session, kind, form == "repaired")) == 6


@forms
@kinds
@pytest.mark.parametrize("driver", ["psycopg", "asyncpg"])
@pytest.mark.parametrize("way", ["async", "run_sync"])
def test_alchemy_async(statements, way, driver, kind, form):
    async def run(*arguments):
        async with AsyncSession(engine(driver, create_async_engine)) as session:
            if way == "async":
                return await alchemy.loop_async(session, *arguments)
            return await session.run_sync(alchemy.loop, *arguments)

    assert len(asyncio.run(run(kind, form == "repaired"))) == 6


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_gathered(statements, loop):
    import asyncpg

    async def run():
        async with asyncpg.create_pool(url("").replace("+", ""), min_size=1, max_size=2) as pool:
            sql = "select from authors where id = $1"
            await asyncio.gather(*(pool.fetch(sql, n) for n in range(6)))  # gathered

    __import__(loop).run(run())


@pytest.mark.parametrize("driver", DRIVERS)
def test_ok_recording(db, driver):
    async def run():
        async with fetching(driver) as fetch:
            await fetch("select name from authors where id = %s", 2)

    with recording() as outer:
        with recording() as inner:
            db.sql("select from authors")
            asyncio.run(asyncio.to_thread(asyncio.run, run()))
        asyncio.run(run())
    asyncio.run(run())
    [sent] = [sent for sent in inner if "authors" in sent.sql]
    mark = "%s" if "psycopg" in driver else "$1"
    assert sent.sql == f"select name from authors where id = {mark}"
    assert (list(sent.params), sent.driver) == ([2], driver.removesuffix("_async"))
    assert sent.shape == "select name from authors where id = ?"
    assert sent.at.rpartition("/")[2].startswith(
        "on_drivers.py:" if driver == "asyncpg" else "drivers.py:"
    )
    assert len(outer) == 2 * len(inner)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2", "pg8000"])
def test_ok_executemany(statements, driver):
    with closing(connect(driver)) as connection, recording() as heard:
        cursor, sql = connection.cursor(), "select from authors where id = %s"
        cursor.executemany(sql, [[n] for n in range(6)])
        cursor.executemany(sql, ([n] for n in range(6)))
        assert cursor.rowcount == 5
    assert list(next(sent for sent in heard if "authors" in sent.sql).params) == [0]


def test_ok_other_ways_to_send(statements):
    import io

    import asyncpg
    import psycopg.sql
    import psycopg2.extras
    import psycopg2.sql

    with connect("psycopg") as connection, connection.cursor("named") as named:
        named.execute(psycopg.sql.SQL("select 1 from {}").format(psycopg.sql.Identifier("tags")))
        list(connection.cursor().stream(b"select 2 from tags"))
        with connection.cursor().copy(statement="copy tags to stdout") as copy:
            list(copy)
    with closing(connect("psycopg2")) as connection:
        cursor = connection.cursor(cursor_factory=psycopg2.extras.DictCursor)
        cursor.execute(query=psycopg2.sql.SQL("select %s from tags"), vars=[3])
        cursor.copy_expert("copy tags to stdout", io.StringIO())
    with closing(connect("pg8000")) as connection:
        name, columns, readers = connection.prepare_statement("select 4 from tags", ())
        connection.execute_named(name, (), columns, readers, "select 4 from tags")

    async def run():
        connection = await asyncpg.connect(os.environ["DATABASE_URL"])
        await (await connection.prepare("select 5 from tags")).fetch()
        await connection.executemany("select from tags where id = $1", [[n] for n in range(6)])
        await connection.copy_from_table("tags", output=io.BytesIO())
        async with connection.transaction():
            assert len([_ async for _ in connection.cursor("table books", prefetch=1)]) == 6
        await connection.close()

    asyncio.run(run())
    assert (statements.count("tags"), statements.count("books")) == (9, 1)
