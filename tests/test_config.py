import codecs

import pytest

from hermetic import HermeticError, config

DATABASE = "[tool.hermetic.database]\n"
ENV = DATABASE + "[tool.hermetic.env]\n"


def refusal(folder, content):
    path = folder / "pyproject.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(HermeticError) as raised:
        config.load(folder)
    assert (raised.value.code, raised.value.at) == ("X_CONFIG_INVALID", str(path))
    return raised.value


@pytest.mark.parametrize(
    ("toml", "cause", "fix"),
    [
        ("[tool.hermetic.databse]", "tool.hermetic.databse is not", "`database`"),
        (DATABASE + "MIGRATE = 'alembic'", "database.MIGRATE is not", "`migrate`"),
        (DATABASE + "migrate = { slq = 'a' }", "migrate.slq is not", "`sql`"),
        ("[tool.hermetic.databases.bi]\nrol = 'a'", "databases.bi.rol is not", "`role`"),
        ("[tool.hermetic]\nmigrate = 'alembic'", "wrong table", "[tool.hermetic.database]"),
        ("[tool.hermetic.databases]\nrole = 'a'", "wrong table", "[tool.hermetic.database]"),
        ("[hermetic.database]", "hermetic is not the table's name", "[tool.hermetic]"),
        ("[Tool.hermetic]", "Tool.hermetic is not the table's name", "[tool.hermetic]"),
        ("[tool.pytest_hermetic]", "is not the table's name", "[tool.hermetic]"),
        ("[tool]\nhermetic = true", "must be a table, not a boolean", "[tool.hermetic]"),
        ("[[tool.hermetic.database]]", "must be a table, not an array", "[tool.hermetic.database]"),
        (DATABASE + "postgres = 18", "must be a string, not a number", 'postgres = "18"'),
        (DATABASE + "postgres = '17.2'", 'cannot be "17.2"', 'did you mean "17"'),
        (DATABASE + "reset = 'modules'", 'cannot be "modules"', 'did you mean "module"'),
        (DATABASE + "role = 2030-01-07", "not a date", 'role = "..."'),
        (DATABASE + "role = ' '", "is blank", "give it a value"),
        (DATABASE + "packages = 'pgvector'", "must be an array", 'packages = ["pgvector"]'),
        (DATABASE + "packages = [1]", "must hold strings", "packages = ["),
        (DATABASE + "packages = ['other::pgvector']", "bad name", '["pgvector"]'),
        (DATABASE + "migrate = 'db/*.sql'", "cannot be 'db/*.sql'", '{ sql = "db/*.sql" }'),
        (DATABASE + "migrate = {}", "exactly one way", "command"),
        (DATABASE + "migrate = { sql = 'a', command = 'b' }", "exactly one way", "command"),
        (DATABASE + "migrate = { command = 'make' }", "no inputs", "add inputs"),
        ("[tool.hermetic.databases.db]", "cannot name a database", "[tool.hermetic.database]"),
        ("[tool.hermetic.databases.'Two Words']", "cannot name a database", "a-z"),
        (ENV + "PORT = 8000", "env.PORT must be a string", 'PORT = "8000"'),
        (ENV + "'A=B' = 'c'", "cannot be an environment variable", "remove ="),
        (ENV + "A = '{db.pasword}'", "unknown placeholder {db.pasword}", "write {db.password}"),
        (ENV + "A = '{record.name}'", "unknown placeholder", "{{record.name}} to keep"),
        ("[tool.hermetic.env]\nA = '{db.url}'", "unknown placeholder", "[tool.hermetic.database]"),
        (DATABASE + "role = owner", "not valid TOML: Invalid value (at ", "correct it"),
        (codecs.BOM_UTF8 + DATABASE.encode(), "byte-order mark", "save it as UTF-8"),
        (DATABASE.encode("utf-16"), "is UTF-16", "save it as UTF-8"),
        ((DATABASE + "# café").encode("cp1252"), "not UTF-8 at line 2", "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_fix(tmp_path, toml, cause, fix):
    error = refusal(tmp_path, toml)
    assert cause in error.cause
    assert fix in error.fix


def test_the_nearest_pyproject_decides(tmp_path):
    (tmp_path / "pyproject.toml").write_bytes(DATABASE.encode().replace(b"\n", b"\r\n"))
    (tmp_path / "shop/tests").mkdir(parents=True)
    assert config.load(tmp_path / "shop/tests").root == tmp_path
    (tmp_path / "shop/pyproject.toml").write_text("[project]\nname = 'hermetic'")
    assert config.load(tmp_path / "shop/tests") is None


@pytest.mark.parametrize(
    ("line", "fix"), [("migrat = 'alembic'", "`migrate`"), ("postgres = 18", 'postgres = "18"')]
)
def test_pytest_and_the_cli_give_the_same_refusal(project, line, fix):
    project.configure(DATABASE + line)
    project.write("conftest.py", "open('imported', 'w').close()")
    assert fix in project.pytest().refused("X_CONFIG_INVALID").stderr
    assert fix in project.pytest("-n", "2").refused("X_CONFIG_INVALID").stderr
    assert not (project.root / "imported").exists()
    run = project.hermetic("doctor").refused("X_CONFIG_INVALID")
    assert (run.status, run.stdout) == (2, "")
    assert fix in run.stderr


def test_placeholders_are_filled_before_conftest_is_imported(project):
    project.configure("""
        [tool.hermetic.database]
        [tool.hermetic.databases.reporting]
        [tool.hermetic.env]
        PARTS = "postgresql://{db.user}:{db.password}@{db.host}:{db.port}/{db.name}"
        REPORTING_URL = "{reporting.url}"
        BRACES = '{{db.url}} {"a": {"b": 1.5}} {level}'
    """)
    project.write("conftest.py", "import os\nAT_IMPORT = dict(os.environ)")
    project.write(
        "test_env.py",
        """
        from conftest import AT_IMPORT

        def test_env(db, databases):
            assert AT_IMPORT["PARTS"] == AT_IMPORT["DATABASE_URL"] == db.url
            assert AT_IMPORT["REPORTING_URL"] == databases["reporting"].url != db.url
            assert AT_IMPORT["BRACES"] == '{db.url} {"a": {"b": 1.5}} {level}'
        """,
    )
    project.pytest(PARTS="inherited").expect(passed=1)


def test_a_table_without_a_database_starts_none(project):
    project.configure('[tool.hermetic.env]\nMODE = "test"')
    project.write(
        "test_env.py",
        """
        import os, sys

        def test_env():
            assert os.environ["MODE"] == "test"
            assert "DATABASE_URL" not in os.environ and "pg8000" not in sys.modules

        def test_db(db): ...
        """,
    )
    assert "X_TEST_FIXTURE_UNAVAILABLE" in project.pytest().expect(passed=1, errors=1).stdout


@pytest.mark.parametrize("toml", ["", '[dependency-groups]\ndev = ["pytest-hermetic"]'])
def test_without_the_table_the_plugin_does_nothing(project, toml):
    project.configure(toml)
    project.write(
        "test_inert.py",
        """
        import os, sys
        import pytest

        def test_inert(request):
            assert os.environ["DATABASE_URL"] == "theirs"
            with pytest.raises(pytest.FixtureLookupError):
                request.getfixturevalue("db")
            loaded = {name for name in sys.modules if name.startswith(("hermetic", "pg8000"))}
            assert loaded == {"hermetic", "hermetic.plugin"}
        """,
    )
    project.autoload()
    assert "hermetic:" not in project.pytest("-pno:django", DATABASE_URL="theirs").expect(1).output


def test_a_value_that_the_locale_cannot_hold(project):
    (project.root / "pyproject.toml").write_bytes("[tool.hermetic.env]\nA = 'é'".encode())
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    run = project.hermetic("doctor", PYTHONUTF8="0", **ascii_only).refused("X_CONFIG_INVALID")
    assert "PYTHONUTF8=1" in run.stderr
    assert project.hermetic("doctor", PYTHONUTF8="1", **ascii_only).status == 0
