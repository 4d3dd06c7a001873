"""What a test costs under pytest, beside a rollback fixture and pytest-postgresql."""

import os
import tempfile
from pathlib import Path

from workload import (
    SEED,
    median,
    per_test,
    plain_database,
    report,
    rounds,
    sandbox,
    schema,
    write_project,
)

ROUNDS = rounds(5)

TEST = """
import os
import pytest, workload

@pytest.mark.parametrize("n", range(int(os.environ["TESTS"])))
def test_it(connection, n):
    getattr(workload, os.environ["WORKLOAD"])(connection)
    if os.environ["COMMIT"]:
        connection.commit()
"""
HERMETIC = """
@pytest.fixture(scope="session")
def pooled():
    with psycopg.connect() as connection:
        yield connection

@pytest.fixture
def connection(pooled):
    return pooled
"""
ROLLBACK = """
@pytest.fixture(scope="session")
def pooled():
    with psycopg.connect(os.environ["PEER_URL"]) as connection:
        yield connection

@pytest.fixture
def connection(pooled):
    yield pooled
    pooled.rollback()
"""
PYTEST_POSTGRESQL = """
from pathlib import Path
from pytest_postgresql import factories

peer = psycopg.conninfo.conninfo_to_dict(os.environ["PEER_URL"]) | {"dbname": "peer"}
server = factories.postgresql_noproc(**peer, load=[Path("schema.sql")])
connection = factories.postgresql("server")
"""


def main():
    outside = dict(os.environ, PYTHONPATH=str(Path(__file__).parent))
    with tempfile.TemporaryDirectory() as folder, sandbox("") as opened:
        # The peers use a server with the same settings, and databases with no journal.
        outside["PEER_URL"] = opened.hosts["db"].admin.at("plain").url

        def run(name, fixtures, tests, workload, sql):
            root = Path(folder, name)
            write_project(root, sql)
            if name != "hermetic":
                (root / "pyproject.toml").write_text("[tool.pytest.ini_options]")
            plugins = {"hermetic": ["hermetic.plugin"], "postgresql": ["pytest_postgresql.plugin"]}
            variables = outside | {
                "TESTS": str(tests),
                "WORKLOAD": workload,
                "COMMIT": "" if name == "rollback" else "yes",
            }
            conftest = f"import psycopg\n{fixtures}"
            return per_test(root, conftest, TEST, plugins.get(name, ()), variables)

        for tables in (200, 20):
            sql = schema(tables) + SEED
            opened.databases["db"].sql("drop database if exists plain")
            plain_database("plain", sql)
            for workload in ("twelve_rows", "one_row"):
                taken = [
                    (
                        run("hermetic", HERMETIC, 1000, workload, sql),
                        run("rollback", ROLLBACK, 1000, workload, sql),
                    )
                    for _ in range(ROUNDS)
                ]
                ours, rollback = map(median, zip(*taken, strict=True))
                cloning = run("postgresql", PYTEST_POSTGRESQL, 40, workload, sql)
                report(
                    f"a committing test, {workload.replace('_', ' ')}, {tables} tables", ours, "ms"
                )
                report("  rolled back by a hand-written fixture", rollback, "ms")
                report("    ours over that", ours / rollback, "x", "at most 1.5")
                report("  under pytest-postgresql", cloning, "ms")
                report("    that over ours", cloning / ours, "x", "at least 25")
