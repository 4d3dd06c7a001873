"""What `hermetic init` finds, and what `--try` then writes."""

import re
import tomllib
from unittest.mock import ANY

from network.namespace import in_the_world


def table(project):
    return tomllib.loads((project.root / "pyproject.toml").read_text())["tool"]["hermetic"]


def test_it_finds_the_app_the_queue_the_variables_and_redis(project):
    project.write("alembic.ini", "")
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/main.py", "import fastapi\napi: object = fastapi.FastAPI()")
    project.write("src/shop/tasks.py", "from celery import Celery\nqueue = Celery()")
    project.write("src/shop/broken.py", "os.environ[")
    project.write("venv/pyvenv.cfg", "")
    project.write("venv/lib/other.py", "import os; os.environ['OTHER_DATABASE_URL']")
    (project.root / "src/shop/settings.py").write_bytes(
        b"\xef\xbb\xbfclass Settings(BaseSettings):\r\n"
        b"    model_config = dict(env_prefix='shop_')\r\n"
        b"    database_url: str = 'postgresql+asyncpg://localhost/shop'\r\n"
        b"    postgres_server: str\r\n"
        b"    broker: str = 'redis://localhost:6379/2'\r\n"
        b"    mongo_db_url: str\r\n"
    )
    assert project.hermetic("init").status == 0
    assert table(project) == {
        "app": "shop.main:api",
        "jobs": "shop.tasks:queue",
        "database": {"migrate": "alembic"},
        "redis": {},
        "env": {
            "SHOP_DATABASE_URL": "postgresql+asyncpg://{db.user}:{db.password}@{db.host}:{db.port}/{db.name}",
            "SHOP_POSTGRES_SERVER": "{db.host}",
            "SHOP_BROKER": "{redis.url}/2",
        },
    }


def test_it_finds_what_chooses_postgres_and_tests_that_pytest_would_miss(project):
    project.write(
        "settings.py",
        """
        import os

        ENGINE = os.environ["APP_DB_ENGINE"]
        if os.getenv("DB") == "postgres" or ENGINE in ("mysql", "postgresql"):
            LOCAL = os.getenv("DB_HOST") == "postgres"
        """,
    )
    project.write("shop/tests.py", "def test_it(): pass")
    project.write("shop/tests_helpers.py", "")
    assert project.hermetic("init").status == 0
    expected = {"APP_DB_ENGINE": "postgresql", "DB": "postgres", "DB_HOST": "{db.host}"}
    assert table(project)["env"] == expected
    setting = 'python_files = ["test_*.py", "*_test.py", "tests.py"]'
    assert (
        f"[tool.pytest.ini_options]\n{setting}\n" in (project.root / "pyproject.toml").read_text()
    )

    project.write("pyproject.toml", "[tool.pytest.ini_options]")
    run = project.hermetic("init", "--try").refused("X_TEST_FAILED")
    assert f"Add to its settings: {setting}" in run.stdout


def test_try_writes_the_narrowest_setting_for_each_control(shop):
    shop.plugins("django")
    (shop.root / "pyproject.toml").write_bytes(
        b"# Ours.\r\n[project]\r\nname = 'shop'  # stays\r\n"
    )
    shop.settings('TEST_RUNNER = "config.runner.Runner"')
    shop.write(
        "test_controls.py",
        """
        import contextlib, os, socket, time
        from shop.models import Store

        def test_fine(db):
            assert not Store.objects.exists()

        def test_lock(db):
            list(Store.objects.select_for_update())

        def test_files(tmp_path):
            assert abs(tmp_path.stat().st_mtime - time.time()) < 60

        def test_tolerates():
            with contextlib.suppress(OSError):
                socket.create_connection(("github.test", 443))

        def test_local_server():
            socket.create_connection(("localhost", 6379)).close()

        def test_leaks():
            os.environ["FEATURE"] = "on"

        def test_needs_the_internet():
            socket.create_connection(("vendor.test", 443))
        """,
    )
    shop.write(
        "test_flow.py",
        """
        from shop.models import Store

        def test_creates(db):
            Store.objects.create()

        def test_finds(db):
            assert Store.objects.get()
        """,
    )
    command = [*shop.pytest_command()[:2], "hermetic", "init", "--try"]
    run = shop.run(in_the_world(shop.root.with_name("arrivals.log"), command))
    assert table(shop) == {
        "app": "config.wsgi:application",
        "jobs": "config.celery:app",
        "clock": "ticking",
        "deadline": ANY,
        "refuse": ["github.test:443"],
        "allow": ["127.0.0.1:6379"],
        "tolerate_leaks": ["FEATURE"],
        "keep_rollback": ["test_controls.py::test_lock"],
        "real_clock": ["test_controls.py::test_files"],
        "keep_rows": ["test_flow.py"],
        "database": {"migrate": "django"},
    }, run.output
    assert "TEST_RUNNER" in run.stdout
    assert "\n  test_flow.py::test_finds\n" in run.stdout
    assert "test_needs_the_internet" in run.refused("X_TEST_FAILED").stderr
    content = (shop.root / "pyproject.toml").read_bytes()
    assert content.startswith(b"# Ours.\r\n[project]\r\nname = 'shop'  # stays\r\n")
    assert content.count(b"\n") == content.count(b"\r\n")


def test_a_suite_gets_a_generous_deadline_and_then_one_from_its_slowest_test(project):
    project.write("test_it.py", "import time\ndef test_slow(): time.sleep(2.1)")
    assert project.hermetic("init").status == 0
    assert table(project)["deadline"] == 600
    project.configure("[tool.hermetic]\ndeadline = 600")
    slowest = float(re.search(r"took (\S+) s", project.hermetic("init", "--try").stdout)[1])
    assert slowest >= 2.1
    assert abs(table(project)["deadline"] - 5 * slowest) < 1.5

    project.write("test_it.py", "def test_quick(): pass")
    project.configure("[tool.hermetic]\ndeadline = 77")
    assert project.hermetic("init", "--try").status == 0
    assert table(project) == {"deadline": 77}


def test_models_in_several_modules_beside_a_query_and_other_stores(project):
    project.write("db/report.sql", "select 1")
    project.write("app/__init__.py", "")
    project.write(
        "app/base.py",
        """
        import os
        from sqlalchemy.orm import declarative_base

        Base = declarative_base()
        os.getenv("ORACLE_DB_URL"), os.getenv("RDS_HOSTNAME")
        CACHE = "django_redis.cache.RedisCache"

        def create_app(name):
            return Flask(name)
        """,
    )
    for name in "ab":
        project.write(
            f"app/{name}.py",
            f"""
            from sqlalchemy import Column, Integer
            from app.base import Base

            class Row{name}(Base):
                __tablename__ = "{name}"
                id = Column(Integer, primary_key=True)
            """,
        )
    assert project.hermetic("init").status == 0
    assert table(project) == {
        "database": {"migrate": {"metadata": ["app.a:Base", "app.b:Base"]}},
        "redis": {},
        "env": {"RDS_HOSTNAME": "{db.host}"},
    }
    project.write("test_it.py", "def test_it(db): assert db.sql('select from a, b') == []")
    project.pytest().expect(passed=1)


def test_an_app_on_plain_sqlite_does_not_pass(project):
    project.write("test_it.py", "import sqlite3\ndef test_it(): sqlite3.connect('app.db').close()")
    project.configure("[tool.hermetic.database]")
    assert "X_DB_NOT_POSTGRES" in project.pytest().expect(failed=1).stdout
    project.configure("[tool.hermetic]\nallow_sqlite = true\n[tool.hermetic.database]")
    project.pytest().expect(passed=1)
