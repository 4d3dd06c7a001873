"""The projects whose runs are killed. In each, the last test is the only one that fails."""

SCHEMA = "create table notes (id serial primary key, body text); insert into notes values (0, '');"

CONFTEST = """
import ctypes, os, socket, struct
from contextlib import suppress
import psycopg, pytest

def step():
    with open("steps", "ab") as file:
        file.write(b".")

def knock():
    # By libc, which only the kernel's layer of the seal can stop.
    libc = ctypes.CDLL(None)
    address = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", {port}, 127, 0, 0, 1)
    with socket.socket() as stream, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        libc.connect(stream.fileno(), address, 16)
        libc.sendto(datagrams.fileno(), b"?", 1, 0, address, 16)

@pytest.fixture(autouse=True)
def meddling():
    step()
    knock()
    yield
    knock()
    with suppress(Exception), psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        connection.execute("delete from notes")

def pytest_sessionfinish():
    step()
    knock()

step()
"""

NOTES = """
import pytest

@pytest.mark.parametrize("number", range(7))
def test_commits(db, number):
    db.sql("insert into notes (body) values ('new')")
    db.sql("select pg_sleep(0.02)")
    assert db.value("select count(*) from notes") == 2

def test_must_fail(db):
    assert db.value("select count(*) from notes") == 0
"""

APP = """
import os, psycopg

def app(environ, start_response):
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        if environ["PATH_INFO"] == "/":
            connection.execute("insert into notes (body) values ('visit')")
        [count] = connection.execute("select count(*) from notes").fetchone()
    start_response("200 OK", [("content-type", "text/html")])
    return [f'<!doctype html><html lang="en"><title>Notes</title><h1>{count}</h1>'.encode()]
"""

PAGES = """
import pytest

@pytest.mark.parametrize("number", range(7))
def test_visits(page, number):
    page.goto("/")
    assert page.inner_text("h1") == "2"

def test_must_fail(page):
    page.goto("/")
    assert page.inner_text("h1") == "0"
"""

TESTS = 8


def write(project, port):
    project.schema(SCHEMA, top=f'app = "notes:app"\ndeadline = 25\nrefuse = ["127.0.0.1:{port}"]')
    project.own_templates()
    project.write("conftest.py", CONFTEST.replace("{port}", str(port)))
    project.write("notes.py", APP)
    project.write("test_notes.py", NOTES)
    project.write("test_pages.py", PAGES)
