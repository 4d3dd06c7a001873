"""Copied into each project: every way to run one statement at a URL."""

import asyncio
import os
import socket
import subprocess
from contextlib import closing
from functools import partial
from urllib.parse import parse_qsl, urlsplit

WRITE = "insert into precious default values"


def by_psycopg(url, sql=WRITE):
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(sql)


def by_psycopg_async(url, sql=WRITE):
    import psycopg

    async def main():
        async with await psycopg.AsyncConnection.connect(url) as connection:
            await connection.execute(sql)

    asyncio.run(main())


def by_psycopg2(url, sql=WRITE):
    import psycopg2

    with closing(psycopg2.connect(url)) as connection, connection:
        connection.cursor().execute(sql)


def by_psycopg2_pool(url, sql=WRITE):
    import psycopg2.pool

    pool = psycopg2.pool.SimpleConnectionPool(1, 1, url)
    with pool.getconn() as connection:
        connection.cursor().execute(sql)
    pool.closeall()


def by_asyncpg(url, sql=WRITE):
    import asyncpg

    async def main():
        connection = await asyncpg.connect(url)
        await connection.execute(sql)
        await connection.close()

    asyncio.run(main())


def by_asyncpg_pool(url, sql=WRITE):
    import asyncpg

    async def main():
        async with asyncpg.create_pool(url, min_size=1) as pool:
            await pool.execute(sql)

    asyncio.run(main())


def pg8000_keywords(url):
    parts = urlsplit(url)
    login = {"user": parts.username, "password": parts.password, "database": parts.path[1:]}
    if parts.hostname:
        return login | {"host": parts.hostname, "port": parts.port}
    return login | {"unix_sock": "{host}/.s.PGSQL.{port}".format(**dict(parse_qsl(parts.query)))}


def by_pg8000(url, sql=WRITE):
    import pg8000.native

    with pg8000.native.Connection(**pg8000_keywords(url)) as connection:
        connection.run(sql)


def by_pg8000_socket(url, sql=WRITE):
    import pg8000.native

    given = pg8000_keywords(url)
    with (
        socket.create_connection((given["host"], given["port"])) as sock,
        pg8000.native.Connection(**given, sock=sock) as connection,
    ):
        connection.run(sql)


def by_sqlalchemy(driver, url, sql=WRITE):
    import sqlalchemy

    extra = {}
    if driver == "pg8000":
        url, extra = "postgresql://", pg8000_keywords(url)
    url = url.replace("postgresql:", f"postgresql+{driver}:")
    engine = sqlalchemy.create_engine(url, connect_args=extra, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(sql)


def by_sqlalchemy_async(url, sql=WRITE):
    from sqlalchemy import NullPool
    from sqlalchemy.ext.asyncio import create_async_engine

    async def main():
        address = url.replace("postgresql:", "postgresql+asyncpg:")
        async with create_async_engine(address, poolclass=NullPool).begin() as connection:
            await connection.exec_driver_sql(sql)

    asyncio.run(main())


def by_psql(url, sql=WRITE):
    command = [os.environ["PSQL"], "-X", "-w", "-c", sql, url]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)


DRIVERS = [by_psycopg, by_psycopg2, by_asyncpg, by_pg8000]
ALL = [
    *DRIVERS,
    by_psycopg_async,
    by_psycopg2_pool,
    by_asyncpg_pool,
    by_sqlalchemy_async,
    *(partial(by_sqlalchemy, driver) for driver in ("psycopg", "psycopg2", "pg8000")),
]


def refused(client, url):
    try:
        client(url)
    except Exception as error:
        if "x_db_foreign" not in str(error).lower():
            raise
        return True
    return False


def only_ours(decoy, ours):
    """Each driver is refused at the decoy, and writes one row to our database."""
    for client in DRIVERS:
        assert refused(client, decoy), client
        client(ours)
