"""The fixtures and commands that have no module here: first and later, at two sizes of project."""

import os
import shlex
import subprocess
import sys

from timing import timed
from workload import SEED, figures, median, project, report, rounds, sandbox, schema

from hermetic.children import Outside

SETTINGS = """
[tool.hermetic]
app = "shop:app"
openapi = "openapi.json"
components.folders = ["templates"]
"""
APP = """
import psycopg
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.templating import Jinja2Templates

app, templates = FastAPI(), Jinja2Templates("templates")

@app.get("/", response_class=HTMLResponse)
def home():
    return '<!doctype html><html lang="en"><title>Shop</title><h1>Shop</h1><script>1</script>'
"""
ROUTE = """
@app.get("/t{0}")
def count_{0}() -> int:
    with psycopg.connect() as connection:
        return connection.execute("select count(*) from t{0}").fetchone()[0]
"""
FILES = {
    "exercise.py": "import hermetic\n"
    "exercise = hermetic.Exercise(sign_in=lambda user: {'X-User': 'ann'})",
    "seeds.py": "import hermetic\n"
    "hermetic.seed('demo')(lambda s: [s.create('t2', f'row {n}') for n in range(10)])",
    "templates/card.html": "<p>{{ name }}</p>",
    "templates/card.states.toml": "version = 1\n[[states]]\nslug = 'full'\ncontext.name = 'Ann'",
    "test_one.py": "def test_it(db): db.sql('delete from t0')",
}
# The fixtures and the body of a whole test. An indented one is the peer of that above.
CASES = {
    "no fixture": ("", "pass"),
    "db: a row": ("db", "db.sql(INSERT)"),
    "  by psycopg": ("connection", "connection.execute(INSERT)"),
    "db: a row, and changes()": ("db", "db.sql(INSERT); assert db.changes()"),
    "db: a row in a checkpoint": ("db", "with db.checkpoint(): db.sql(INSERT)"),
    "  rolled back by psycopg": (
        "connection",
        "with connection.transaction(force_rollback=True): connection.execute(INSERT)",
    ),
    "databases: a read": ("databases", "databases['db'].value('select 1')"),
    "seed: ten rows": ("seed", "seed('demo')"),
    "clock: a day on": ("clock", "clock.advance('1d')"),
    "  by time-machine, in Python alone": ("", "with time_machine.travel(0) as t: t.shift(86400)"),
    "mail: one by SMTP": ("mail", "smtp(); assert mail.outbox"),
    "  to Django's outbox, with no SMTP": ("", "send_mail('Hello', 'Hello', ANN, [ANN])"),
    "deploy: a request": ("deploy", "requests.get(deploy.url).raise_for_status()"),
}
SLOW_CASES = {
    "deploy: a restart": ("deploy", "deploy.restart()"),
    "page: a visit": ("page", "page.goto('/')"),
    "sign_in, and a visit": ("page, sign_in", "sign_in('ann'); page.goto('/')"),
    "allow_a11y, and a visit": (
        "page, allow_a11y",
        "allow_a11y('image', '#a', 'why'); page.goto('/')",
    ),
    "budget: js_bytes()": ("budget", "budget.js_bytes('/')"),
    "mount: a state": ("mount", "mount('card', 'full')"),
}
CASE = """
@pytest.mark.parametrize("n", [{name!r}] * {turns})
def test_{number}(n, {0}):
    {1}
"""
TESTS = """
import smtplib
import psycopg, pytest, requests, seeds, time_machine
from django.conf import settings
from django.core.mail import send_mail

settings.configure(EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend")
INSERT, ANN = "insert into t1 (name) values ('a')", "ann@shop.test"

@pytest.fixture(scope="session")
def connection():
    with psycopg.connect(autocommit=True) as connection:
        yield connection

def smtp():
    with smtplib.SMTP("smtp.vendor.test", 587, "shop.test") as server:
        server.sendmail(ANN, ANN, "Subject: Hello\\n\\nHello")
"""
EACH = """
import statistics, time
import pytest, timing

taken = {}

@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    started = time.perf_counter()
    result = yield
    taken.setdefault(item.callspec.params["n"], []).append((time.perf_counter() - started) * 1000)
    return result

def pytest_sessionfinish(exitstatus):
    for name, (first, *later) in () if exitstatus else taken.items():
        timing.record(name, (first, statistics.median(later)))
"""


def files(tables):
    return FILES | {"shop.py": APP + "".join(map(ROUTE.format, range(tables)))}


def fixtures(tables):
    given = files(tables) | {"conftest.py": EACH}
    tests = TESTS + "".join(
        CASE.format(*case, name=name, number=number, turns=20 if name in CASES else 1 + rounds(3))
        for number, (name, case) in enumerate((CASES | SLOW_CASES).items())
    )
    found = figures(tests, SETTINGS, sql=schema(tables) + SEED, files=given)
    for name, (first, later) in found.items():
        report(name, later, "ms", f"the first time {first:.1f}")


def commands(tables, outside, url):
    sql = schema(tables) + SEED
    with project(SETTINGS, sql=sql, files=files(tables)) as root:

        def run(*words):
            options = {"cwd": root, "env": outside, "capture_output": True, "text": True}
            done = subprocess.run([sys.executable, "-m", *words], **options)
            assert done.returncode == 0, done.stdout + done.stderr

        def hermetic(line, before=lambda: None):
            """Cold is with no template."""
            run("hermetic", "clean")
            times = []
            for _ in range(1 + rounds(3)):
                before()
                times.append(timed(lambda: run("hermetic", *shlex.split(line))))
            shown = line.replace(url, "URL")
            report(f"hermetic {shown}", median(times[1:]), "ms", f"cold {times[0]:.0f}")

        hermetic("test")
        report("  pytest alone, warm", timed(lambda: run("pytest")), "ms")
        hermetic("doctor")
        hermetic("db shell -- -l")
        hermetic(f"db seed demo --url {url}")
        hermetic("manifest")
        written = lambda: [path.unlink() for path in root.rglob("test_get_*.py")]  # noqa: E731
        hermetic("scaffold operation 'GET /t1'", written)
        hermetic("clean", lambda: run("hermetic", "doctor"))
        hermetic("explain X_TEST_TIMEOUT")
        hermetic("init", lambda: (root / "pyproject.toml").write_text(""))


def main():
    plugins = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-phermetic -pxdist"}
    outside = Outside(os.environ, **plugins)
    for tables in (20, 200):
        print(f"A whole test, with {tables} tables and as many routes")
        fixtures(tables)
        print(f"A command, with {tables} tables and as many routes")
        with sandbox(schema(tables) + SEED) as opened:
            commands(tables, outside, opened.hosts["db"].app.url)
