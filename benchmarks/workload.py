"""The schema, the test and the helpers that the benchmarks share."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg

from hermetic import config
from hermetic.children import Outside
from hermetic.sandbox import Sandbox

SEED = "insert into t0 (name) select 'seeded ' || n from generate_series(1, 20) n;"

# The mean over all but the first tests, so that periodic upkeep counts and start-up does not.
_TIMER = """
import os, time
import pytest

starts = []

def pytest_runtest_logstart():
    starts.append(time.perf_counter())

def pytest_sessionfinish():
    with open("ms", "w") as file:
        file.write(str((starts[-1] - starts[5]) * 1000 / (len(starts) - 6)))
"""


def per_test(root, conftest, test, plugins, variables=os.environ):
    """Milliseconds that each test takes under pytest with only these plugins."""
    (root / "conftest.py").write_text(_TIMER + conftest)
    (root / "test_it.py").write_text(test)
    command = [sys.executable, "-m", "pytest", "-q", *(f"-p{name}" for name in plugins)]
    variables = Outside(variables, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return float((root / "ms").read_text())


def schema(tables):
    """Chains of ten tables, each with a sequence, a foreign key and two indexes."""
    return "".join(
        f"""create table t{n} (
            id bigserial primary key,
            parent_id bigint {f"references t{n - 1}" if n % 10 else ""},
            name text not null,
            data jsonb,
            created_at timestamptz not null default now()
        );
        create index on t{n} (parent_id);
        """
        for n in range(tables)
    )


def twelve_rows(connection):
    """Twelve rows into four tables, and one seeded row updated."""
    for _ in range(3):
        parent = 1
        for table in ("t1", "t2", "t3", "t4"):
            insert = f"insert into {table} (parent_id, name) values (%s, %s) returning id"
            (parent,) = connection.execute(insert, (parent, "a name")).fetchone()
    connection.execute("update t0 set name = %s where id = %s", ("changed", 7))


def one_row(connection):
    connection.execute("insert into t1 (parent_id, name) values (%s, %s)", (1, "a name"))


def write_project(root, sql):
    root.mkdir(exist_ok=True)
    (root / "schema.sql").write_text(sql)
    major = os.environ.get("BENCHMARK_POSTGRES", "18")
    (root / "pyproject.toml").write_text(
        f'[tool.hermetic.database]\nmigrate = {{ sql = "schema.sql" }}\npostgres = "{major}"\n'
    )


@contextmanager
def sandbox(sql):
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), sql)
        with closing(Sandbox(config.load(Path(folder)))) as opened:
            opened.open()
            yield opened


def plain_database(name, sql):
    """A database with no journal, for a peer, on the open sandbox's server."""
    with psycopg.connect(autocommit=True) as connection:
        connection.execute(f"create database {name}")
    with psycopg.connect(dbname=name) as connection:
        connection.execute(sql)


def timed(action):
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def report(name, figure, unit, target=""):
    print(f"{name:<62}{figure:>9.2f} {unit:<3} {target}", flush=True)


median = statistics.median
