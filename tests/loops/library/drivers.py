"""Each driver behind one function, `await fetch(sql, *params)`."""

import os
from contextlib import asynccontextmanager, closing

DRIVERS = ["psycopg", "psycopg_async", "psycopg2", "asyncpg", "pg8000"]


def connect(driver):
    if driver != "pg8000":
        return __import__(driver).connect(os.environ["DATABASE_URL"])
    import pg8000.dbapi

    names = ("user", "password", "host", "port", "database")
    return pg8000.dbapi.connect(**{name: os.environ[f"PG{name.upper()}"] for name in names})


@asynccontextmanager
async def fetching(driver):
    if driver == "asyncpg":
        connection = await __import__("asyncpg").connect(os.environ["DATABASE_URL"])
        yield lambda sql, *params: connection.fetch(sql.replace("%s", "$1"), *params)
        await connection.close()
    elif driver == "psycopg_async":
        async with await __import__("psycopg").AsyncConnection.connect() as connection:

            async def fetch(sql, *params):
                return await (await connection.execute(sql, params)).fetchall()  # sent: async

            yield fetch
    else:
        with closing(connect(driver)) as connection:

            async def fetch(sql, *params):
                cursor = connection.cursor()
                cursor.execute(sql, params)  # sent: sync
                return cursor.fetchall()

            yield fetch
