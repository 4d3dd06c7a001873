import tomllib

import pytest

UP_AND_DOWN = "-- migrate:up\ncreate table a ();\n-- migrate:down\ndrop table a;\n"


def database_table(project):
    return tomllib.loads((project.root / "pyproject.toml").read_text())["tool"]["hermetic"][
        "database"
    ]


@pytest.mark.parametrize(
    ("files", "migrate"),
    [
        ("README.md", None),
        ("alembic.ini migrations/1.sql", "alembic"),
        ("backend/alembic.ini", {"alembic": "backend/alembic.ini"}),
        ("schema.sql", {"sql": "schema.sql"}),
        ("db/migrations/V1__a.SQL db/seed.sql", {"sql": "db/migrations/*.sql"}),
        ("migrations/1.up.sql migrations/1.down.sql", {"sql": "migrations/*.up.sql"}),
        ("migrations/1/up.sql migrations/1/down.sql", {"sql": "migrations/*/up.sql"}),
        ("prisma/migrations/1/migration.sql", {"sql": "prisma/migrations/*/migration.sql"}),
        ("migrations/1.sql migrations/1.rollback.sql", None),
    ],
)
def test_init_finds_the_migrations(project, as_json, files, migrate):
    for name in files.split():
        project.write(name, "")
    assert as_json("init")["data"]["written"] is True
    assert database_table(project).get("migrate") == migrate


def test_files_that_also_undo_themselves_are_left_to_their_tool(project):
    project.write("db/migrations/1.sql", UP_AND_DOWN)
    assert "also holds down migrations" in project.hermetic("init").stdout
    assert database_table(project) == {}


def test_after_init_plain_pytest_works(project):
    project.write("migrations/1_notes.sql", "create table notes (body text);")
    project.write("test_a.py", "def test_a(db): assert db.sql('table notes') == []")
    assert "hermetic doctor" in project.hermetic("init").stdout
    project.pytest().expect(passed=1)


def test_init_keeps_the_file_as_it_was_and_runs_once(project, as_json):
    path = project.root / "pyproject.toml"
    before = "# café\r\n[tool.alembic]\r\nscript_location = 'db'".encode()
    path.write_bytes(before)
    assert project.hermetic("init").status == 0
    assert as_json("init")["data"] == {"path": str(path), "written": False}
    added = b'\r\n\r\n[tool.hermetic.database]\r\nmigrate = "alembic"\r\n'
    assert path.read_bytes() == before + added


@pytest.mark.parametrize("content", ["tool = { ruff = {} }\n", "[project\n"])
def test_a_file_that_cannot_take_the_table_is_untouched(project, content):
    path = project.write("pyproject.toml", content)
    assert project.hermetic("init").refused("X_CONFIG_INVALID").status == 2
    assert path.read_text() == content
