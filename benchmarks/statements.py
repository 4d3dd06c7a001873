"""What the observer adds to a statement, on each driver and ORM."""

from workload import figures, report

# Short bursts take turns in one process, since two processes differ by more than the observer costs.
# "Off" is after a test has listened: before that, no driver is touched. "On" includes the verdict.
TEST = """
import asyncio, inspect, json, os, statistics, time
import asyncpg, django, pg8000.native, psycopg, psycopg2, sqlalchemy as sa
from django.conf import settings
from sqlalchemy.ext.asyncio import create_async_engine

from hermetic.database import taps
from hermetic.hooks import set_on_native
from hermetic.loops import verdicts
from hermetic.loops.recording import recording

URL, SQL = os.environ["DATABASE_URL"], "select name from t where id = "
BURST, ROUNDS = 15, 200
KINDS = (psycopg.Cursor, psycopg.AsyncCursor, psycopg2.extensions.cursor,
         asyncpg.protocol.Protocol, pg8000.core.CoreConnection)
NAMES = ("execute", "bind_execute", "execute_unnamed")

def methods():
    return [(kind, name, getattr(kind, name)) for kind in KINDS for name in NAMES if hasattr(kind, name)]

async def burst(send, seams):
    for seam in seams:
        set_on_native(*seam)
    awaited = inspect.isawaitable(first := send())
    if awaited:
        await first
    times = []
    for _ in range(BURST):
        started = time.perf_counter()
        await send() if awaited else send()
        times.append(time.perf_counter() - started)
    return statistics.median(times)

async def senders():
    names = ("user", "password", "host", "port", "database")
    native = pg8000.native.Connection(**{name: os.environ["PG" + name.upper()] for name in names})
    three, two = psycopg.connect().cursor(), psycopg2.connect("").cursor()
    three_async = (await psycopg.AsyncConnection.connect()).cursor()
    fast = await asyncpg.connect(URL)
    alchemy = sa.create_engine(URL.replace("://", "+psycopg://")).connect()
    alchemy_async = await create_async_engine(URL.replace("://", "+asyncpg://")).connect()
    query = sa.text(SQL + ":id")
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    settings.configure(DATABASES={"default": database})
    django.setup()
    from django.db import models

    class T(models.Model):
        class Meta:
            app_label, db_table = "app", "t"

    return {
        "psycopg": lambda: three.execute(SQL + "%s", [1]).fetchall(),
        "psycopg, async": lambda: three_async.execute(SQL + "%s", [1]),
        "psycopg2": lambda: (two.execute(SQL + "%s", [1]), two.fetchall()),
        "asyncpg": lambda: fast.fetch(SQL + "$1", 1),
        "pg8000": lambda: native.run(SQL + ":id", id=1),
        "SQLAlchemy": lambda: alchemy.execute(query, {"id": 1}).all(),
        "SQLAlchemy, async": lambda: alchemy_async.execute(query, {"id": 1}),
        "Django": lambda: T.objects.get(pk=1),
    }

async def measure():
    bare = methods()
    taps.install()
    tapped, figures = methods(), {}
    for name, send in (await senders()).items():
        rounds, seen = [], []
        for _ in range(ROUNDS):
            base, off = await burst(send, bare), await burst(send, tapped)
            with recording() as heard:
                on = await burst(send, tapped)
            seen += heard.seen
            base = (base + await burst(send, bare)) / 2
            rounds.append((base * 1e6, (on / base - 1) * 100, (off / base - 1) * 100))
        base, on, off = (statistics.median(column) for column in zip(*rounds))
        verdicts.find(seen[:BURST], lambda *_: ())  # Wording the error is paid once, not per statement.
        started = time.thread_time()
        assert len(verdicts.find(seen, lambda *_: ())) == 1
        figures[name] = base, on + (time.thread_time() - started) * 1e8 / len(seen) / base, off
    return figures

import pytest

def test_it():
    with open("figures", "w") as file:
        json.dump(asyncio.run(measure()), file)
"""


def main():
    sql = "create table t (id int primary key, name text); insert into t values (1);"
    for name, (base, on, off) in figures(TEST, sql=sql, DJANGO_ALLOW_ASYNC_UNSAFE="1").items():
        report(f"{name}, one row by its key", base, "us")
        report("  the observer, on", on, "%", "at most 10")
        report("  the observer, off", off, "%", "at most 2")
