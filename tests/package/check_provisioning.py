"""This needs the network, so its name keeps it from being collected: `scripts/test --full`."""

import tempfile
from pathlib import Path

SUITE = """
def test_distance(db):
    db.sql("insert into items values ('[3,4]')")
    assert db.value("select embedding <-> '[0,0]' from items") == 5
"""


def test_an_empty_cache_provisions_postgres_once_and_runs_a_suite(project):
    schema = "create extension vector; create table items (embedding vector(2));"
    project.schema(schema, 'packages = ["pgvector"]')
    project.write("test_items.py", SUITE)
    # Not under tmp_path: under root, the server's own user must be able to reach its programs.
    with tempfile.TemporaryDirectory() as cache:
        Path(cache).chmod(0o755)
        assert "installing postgresql" in project.pytest(HERMETIC_CACHE_DIR=cache).expect(1).stderr
        assert "installing" not in project.pytest(HERMETIC_CACHE_DIR=cache).expect(1).stderr
