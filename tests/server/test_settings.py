"""What kind of server a suite gets."""

import pytest


@pytest.mark.oldest_too
@pytest.mark.in_full
def test_the_server_is_the_version_asked_for_and_is_private(project, major):
    project.schema("create table notes (id int primary key)", postgres=major)
    project.write(
        "test_server.py",
        f"""
        import os, subprocess, sys
        import psycopg, pytest

        def test_version(db):
            assert db.value("show server_version").startswith("{major}.")

        def test_listens_on_loopback_only(db):
            assert os.environ["PGHOST"] == db.value("show listen_addresses") == "127.0.0.1"

        @pytest.mark.parametrize("user", ["hermetic", "postgres"])
        @pytest.mark.parametrize("password", ["postgres", ""])
        def test_wrong_password(user, password):
            with pytest.raises(psycopg.OperationalError, match="password"):
                psycopg.connect(user=user, password=password)

        def test_logical_decoding(db):
            db.sql("select pg_create_logical_replication_slot('feed', 'test_decoding')")
            db.sql("insert into notes values (7)")
            feed = db.sql("select data from pg_logical_slot_get_changes('feed', null, null)")
            db.sql("select pg_drop_replication_slot('feed')")
            assert "table public.notes: INSERT: id[integer]:7" in [row.data for row in feed]

        def test_a_suite_makes_databases_of_its_own():
            with psycopg.connect(dbname="postgres", autocommit=True) as admin:
                admin.execute("create database own")
                with psycopg.connect(dbname="own") as own:
                    own.execute("create table t as select 1 as n")
                child = "import psycopg; psycopg.connect(dbname='own').execute('table t').close()"
                subprocess.run([sys.executable, "-c", child], check=True)
                admin.execute("drop database own with (force)")
        """,
    )
    assert f"hermetic: Postgres {major}." in project.pytest().expect(passed=8).output


@pytest.mark.in_full
def test_each_run_has_a_new_password(notes):
    notes.write(
        "conftest.py",
        "import os\nwith open('seen', 'a') as f: print(os.environ['PGPASSWORD'], file=f)",
    )
    for _ in range(2):
        notes.pytest().expect(passed=1)
    first, second = (notes.root / "seen").read_text().split()
    assert first != second
    assert len(first) >= 32


def test_packages_bring_extensions(project):
    project.schema(
        "create extension vector; create table items (embedding vector(2))",
        'packages = ["pgvector"]',
        postgres=18,
    )
    project.write(
        "test_vectors.py",
        """
        def test_distance(db):
            db.sql("insert into items values ('[3,4]')")
            assert db.value("select embedding <-> '[0,0]' from items") == 5
        """,
    )
    project.pytest().expect(passed=1)


def test_collation(project):
    project.schema("create table words (word text)", 'collation = "sv-SE"', postgres=18)
    project.write(
        "test_order.py",
        """
        def test_order(db):
            db.sql("insert into words values ('ä'), ('Z'), ('a')")
            assert db.value("select string_agg(word, '' order by word) from words") == "aZä"
        """,
    )
    project.pytest().expect(passed=1)


@pytest.mark.parametrize(
    ("postgres", "collation"), [(14, "sv-SE"), (18, "Swedish"), (18, "en-u-ks-nope")]
)
def test_a_collation_that_cannot_be_had(notes, postgres, collation):
    notes.schema("select", f'collation = "{collation}"', postgres=postgres)
    assert "collation" in notes.pytest().refused("X_CONFIG_INVALID").output
