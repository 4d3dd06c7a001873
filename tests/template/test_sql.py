"""migrate = { sql = ... }"""

import pytest

NOTES = "create table notes (body text);\n"

DUMP = r"""
SELECT pg_catalog.set_config('search_path', '', false);
ALTER SCHEMA public OWNER TO postgres;
REVOKE ALL ON SCHEMA public FROM PUBLIC;
CREATE SCHEMA shop;
ALTER SCHEMA shop OWNER TO postgres;
CREATE SCHEMA common;
ALTER SCHEMA common OWNER TO pg_database_owner;
CREATE TYPE shop.pair AS (a int, b int);
ALTER TYPE shop.pair OWNER TO postgres;
CREATE DOMAIN shop.price AS int;
ALTER DOMAIN shop.price OWNER TO postgres;
CREATE AGGREGATE shop.tally(*) (sfunc = int8inc, stype = bigint, initcond = '0');
ALTER AGGREGATE shop.tally(*) OWNER TO postgres;
CREATE TABLE shop.items (id serial PRIMARY KEY, name text);
ALTER TABLE shop.items OWNER TO postgres;
CREATE VIEW shop.names AS SELECT name FROM shop.items;
ALTER VIEW shop.names OWNER TO postgres;
SELECT pg_catalog.lo_from_bytea(777, 'picture');
ALTER LARGE OBJECT 777 OWNER TO postgres;
COPY shop.items (id, name) FROM stdin;
10	tab\there; \\connect nowhere
11	\N
\.
"""


def migrate(project, sql):
    project.configure(f"[tool.hermetic.database]\nmigrate = {{ sql = {sql!r} }}")


@pytest.mark.oldest_too
def test_a_dump_loads_and_the_app_owns_what_postgres_did(project, major):
    project.write("db/1_dump.sql", DUMP)
    project.write("db/2_later.sql", "create table unqualified ()")
    project.configure(f'[tool.hermetic.database]\nmigrate.sql = "db"\npostgres = "{major}"')
    project.write(
        "test_dump.py",
        r"""
        def test_rows(db):
            db.sql("insert into shop.items (name) values ('new')")
            names = [row.name for row in db.sql("table shop.names")]
            assert names == ["tab\there; \\connect nowhere", None, "new"]
            assert db.value("select lo_get(777)") == b"picture"

        def test_ownership(db):
            db.sql("create table public.more (like public.unqualified)")
            db.sql("drop type shop.pair, shop.price; drop aggregate shop.tally(*)")
            assert db.value("select shop.items.id from shop.items limit 1") == 10
        """,
    )
    project.pytest().expect(passed=2)


@pytest.mark.in_full
def test_files_run_in_natural_order_and_patterns_in_the_order_given(project, sees):
    project.write("z [first].sql", NOTES)
    versions = ["V1", "V1.1", "V1_2", "V1.10", "V2", "V10"]
    for version in versions:
        project.write(f"db/{version}__step.sql", f"insert into notes values ('{version}')")
    migrate(project, ["z [first].sql", "db/*.sql"])
    assert sees(" ".join(versions))
    project.write("db/V11__step.SQL", "truncate notes")
    assert sees("None") == "db/V11__step.SQL is new"


@pytest.mark.in_full
def test_included_and_copied_files_are_inputs(project, sees):
    project.write("db/main.sql", NOTES + "select; \\i db/parts/outer.sql\n")
    project.write("db/parts/outer.sql", "\\ir 'in ner.sql'\n\\copy notes from 'rows.bin' binary\n")
    project.write("db/parts/in ner.sql", "insert into notes values ('a');")

    def write_row(letter):
        header = b"PGCOPY\n\xff\r\n\0" + bytes(8)
        (project.root / "rows.bin").write_bytes(header + b"\0\1\0\0\0\1" + letter + b"\xff\xff")

    write_row(b"x")
    migrate(project, "db/main.sql")
    assert sees("a x")
    project.write("db/parts/in ner.sql", "insert into notes values ('b');")
    assert sees("b x") == "db/parts/in ner.sql changed"
    write_row(b"y")
    assert sees("b y") == "rows.bin changed"


@pytest.mark.parametrize(
    ("sql", "code", "said"),
    [
        (NOTES + "select nope;", "X_MIGRATION_FAILED", 'schema.sql:2: ERROR:  column "nope"'),
        ("begin;" + NOTES, "X_MIGRATION_FAILED", "schema.sql ends inside a transaction"),
        ("\\i missing.sql", "X_MIGRATION_FAILED", "missing.sql: No such file"),
        ("s\0e\0", "X_MIGRATION_FAILED", "UTF-16"),
        ("\\connect postgres\n" + NOTES, "X_DB_FOREIGN", "\\connect"),
    ],
    ids=["error", "no commit", "no include", "utf-16", "connect"],
)
def test_a_file_that_cannot_be_loaded(project, sql, code, said):
    project.schema(sql)
    assert said in project.pytest().refused(code).output


def test_a_pattern_that_matches_nothing(project):
    migrate(project, "db/*.sql")
    assert "db/*.sql" in project.pytest().refused("X_CONFIG_INVALID").output


def test_a_dumps_partitioned_table_goes_to_the_apps_role(project, sees):
    project.schema("""
        create table notes (body text) partition by list (body);
        create table every_note partition of notes default;
        insert into notes values ('a');
        alter table notes owner to postgres;
    """)
    assert sees("a")
