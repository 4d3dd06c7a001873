import asyncio
import re
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import by_hand
import fastapi
import flask
import httpx
import psycopg
import pytest
from fastapi.testclient import TestClient

import hermetic

UNHEARD = "import psycopg; psycopg.connect(autocommit=True).execute('delete from books_tags')"


@pytest.fixture
def cursor():
    with psycopg.connect(autocommit=True) as connection:
        yield connection.cursor()


def read(cursor, times):
    for n in range(times):
        cursor.execute("select from authors where id = %s", [n])  # read


@pytest.fixture
def busy(statements, cursor):
    read(cursor, 6)
    yield
    read(cursor, 6)


def test_ok_four(statements, cursor):
    read(cursor, 4)
    read(cursor, 4)
    assert statements.shapes() == {"select from authors where id = ?": 8}
    assert statements.count("FROM\n authors") == statements.count(re.compile("^sel")) == 8
    assert (statements.count("books"), statements.count()) == (0, 8)


def test_five_twice(statements, cursor):
    read(cursor, 5)
    read(cursor, 5)
    assert [verdict.meta["count"] for verdict in statements.verdicts()] == [5]


def test_ok_not_named(cursor):
    read(cursor, 6)


def test_named_late(request, cursor):
    request.getfixturevalue("statements")
    read(cursor, 6)


def test_ok_fixtures(busy, statements):
    assert statements.all() == []


def test_ok_a_fixture_asked_for_late(statements, request):
    request.getfixturevalue("busy")


@pytest.mark.usefixtures("statements")
class TestCase(unittest.TestCase):
    def setUp(self):
        self.cursor = self.enterContext(psycopg.connect()).cursor()
        read(self.cursor, 6)

    def test_ok_set_up(self):
        read(self.cursor, 1)

    def test_method(self):
        read(self.cursor, 7)


def test_ok_ours(statements, db, factory):
    for n in range(6):
        factory.create("books_tags")
        db.sql("select from authors where id = %s", n)
    assert statements.count() == 0


def test_ok_rows_made_in_the_test(statements, cursor):
    for n in range(10):
        by_hand.write_one(cursor, n)
    assert statements.count("notes") == 20


def test_rows_written_in_the_app(statements, cursor):
    by_hand.write_each(cursor)


def test_ok_pages(statements, cursor):
    by_hand.write_pages(cursor)


def test_recursion(statements, cursor):
    by_hand.mentors(cursor, 1)


def test_ok_no_table_of_the_app(statements, cursor):
    for _ in range(6):
        cursor.execute("select extract(year from d) from (select now() as d) t, pg_am")
        cursor.execute("with t as (select from pg_class) select from t")


def test_ok_secrets(statements, cursor):
    cursor.execute("select 'hunter2' as password")
    assert "hunter2" not in repr(statements.all()) + repr(statements.shapes())


def test_ok_expected(statements, cursor):
    meant = hermetic.expected_query_loop("meant")

    async def later():
        await asyncio.to_thread(read, cursor, 6)

    with meant:
        meant(read)(cursor, 6)
        read(cursor, 6)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(read, cursor, times=6).result()
    asyncio.run(meant(later)())
    assert statements.count("authors") == 24


def test_after_expected(statements, cursor):
    with pytest.raises(KeyError), hermetic.expected_query_loop("meant"):
        raise KeyError
    read(cursor, 6)


def test_unheard(statements):
    subprocess.run([sys.executable, "-c", UNHEARD], check=True)


def test_ok_written_by_us(statements, factory):
    factory.create("tags")


def test_ok_nothing_written(statements, busy, factory):
    assert statements.count() == 0


def apps(cursor):
    fast, small = fastapi.FastAPI(), flask.Flask("app")
    fast.get("/sync/{n}")(lambda n: read(cursor, int(n)))
    small.get("/sync/<int:n>")(lambda n: str(read(cursor, n)))

    @fast.get("/async/{n}")
    async def _(n: int):
        await asyncio.get_running_loop().run_in_executor(None, read, cursor, n)

    async def bare(scope, receive, send):
        read(cursor, int(scope["path"][-1]))
        await fastapi.Response()(scope, receive, send)

    return fast, small, bare


def through_httpx(app, path):
    async def get():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.get(f"http://app{path}")

    return asyncio.run(get())


@pytest.mark.parametrize("n", [1, 6])
@pytest.mark.parametrize("way", range(7))
def test_requests(statements, cursor, way, n):
    fast, small, bare = apps(cursor)
    get = [
        lambda: TestClient(fast).get(f"/sync/{n}"),
        lambda: TestClient(fast).get(f"/async/{n}"),
        lambda: TestClient(bare).get(f"/{n}"),
        lambda: through_httpx(fast, f"/sync/{n}"),
        lambda: through_httpx(bare, f"/{n}"),
        lambda: small.test_client().get(f"/sync/{n}"),
        lambda: httpx.Client(transport=httpx.WSGITransport(small)).get(f"http://app/sync/{n}"),
    ][way]
    for _ in range(5):
        assert get().status_code == 200
    assert statements.count() == 5 * n


@pytest.mark.parametrize("way", ["asgi", "wsgi", "streamed"])
def test_ok_middleware(cursor, caplog, way):
    fast, small, _ = apps(cursor)
    fast.add_middleware(hermetic.QueryLoopASGI)
    small.wsgi_app = hermetic.QueryLoopWSGI(small.wsgi_app)

    @small.get("/streamed/<int:n>")
    def streamed(n):
        return (str(read(cursor, 1)) for _ in range(n))

    path = "/streamed" if way == "streamed" else "/sync"
    with TestClient(fast) if way == "asgi" else small.test_client() as client:
        for n in (4, 4, 5, 4):
            assert client.get(f"{path}/{n}").text
    read(cursor, 6)
    [warning] = [record.message for record in caplog.records if record.name == "hermetic"]
    assert warning.startswith(f"'{path}/5': X_N_PLUS_ONE_QUERY: one loop ran this 5 times")
    assert "on_verdicts.py:" in warning
