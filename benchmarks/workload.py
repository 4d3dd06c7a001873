"""The schema, the test and the helpers that the benchmarks share."""

import json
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


def rounds(usual):
    """`python benchmarks --quick` sets this variable to 1."""
    return int(os.environ.get("ROUNDS", usual))


def run_pytest(root, plugins, *arguments, variables=os.environ):
    """Run it with only these plugins, and return the milliseconds that it took."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        *(f"-p{name}" for name in plugins),
        *arguments,
    ]
    variables = Outside(variables, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    started = time.perf_counter()
    done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return (time.perf_counter() - started) * 1000


def per_test(root, conftest, test, plugins, variables=os.environ):
    """Milliseconds that each test takes under pytest with only these plugins."""
    (root / "conftest.py").write_text(_TIMER + conftest)
    (root / "test_it.py").write_text(test)
    run_pytest(root, plugins, variables=variables)
    return float((root / "ms").read_text())


@contextmanager
def project(settings, *, sql=None, files=()):
    """A folder with these files. With `sql` the settings also name a database, with that schema."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        if sql is not None:
            write_project(root, sql)
            settings += (root / "pyproject.toml").read_text()
        for name, content in {"pyproject.toml": settings, **dict(files)}.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(content)
        yield root


def figures(test, settings="[tool.hermetic]\n", *, sql=None, files=(), ours=True, **variables):
    """What these tests give to `timing.record`. They repeat their work, and so have no deadline."""
    timing = Path(__file__).with_name("timing.py").read_text()
    files = {"timing.py": timing, "test_it.py": test, **dict(files)}
    settings = settings.replace("[tool.hermetic]\n", "[tool.hermetic]\ndeadline = 0\n")
    with project(settings, sql=sql, files=files) as root:
        run_pytest(root, ["hermetic"] * ours, "test_it.py", variables=os.environ | variables)
        return json.loads((root / "figures").read_text())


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
    with project("", sql=sql) as root, closing(Sandbox(config.load(root))) as opened:
        opened.open()
        yield opened


def plain_database(name, sql):
    """A database with no journal, for a peer, on the open sandbox's server."""
    with psycopg.connect(autocommit=True) as connection:
        connection.execute(f"create database {name}")
    with psycopg.connect(dbname=name) as connection:
        connection.execute(sql)


def report(name, figure, unit, target=""):
    print(f"{name:<62}{figure:>9.2f} {unit:<3} {target}", flush=True)


median = statistics.median
