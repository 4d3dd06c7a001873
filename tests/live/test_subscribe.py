"""Three apps, each with its own tests, which use `subscribe` as a user's would."""

from pathlib import Path

import pytest
import stand_in

APPS = Path(__file__).with_name("apps")
OPTIONS = ("--tb=short", "-o", "asyncio_default_fixture_loop_scope=function")
SCHEMA = (APPS / "schema.sql").read_text()


def copy(project, name):
    """Here the tests are check_*.py, so that our own run passes over them."""
    for path in (APPS / name).glob("*.py"):
        project.write(path.name.replace("check_", "test_"), path.read_text())


def test_starlette_channels_of_postgres_and_tables(project):
    project.schema(SCHEMA, top='app = "board:app"')
    project.plugins("asyncio")
    copy(project, "asgi")
    # test_database.py comes first and alters a table, which ends the listener of the lifespan.
    run = project.pytest(*OPTIONS).expect(passed=38, failed=1, errors=1)
    assert "test_a_failure_with_subscriptions_open - assert" in run.stdout
    assert "test_a_crash_that_nobody_read - ZeroDivisionError" in run.stdout


def test_django_channels_and_streaming(project):
    project.schema(SCHEMA, top='app = "chat:application"')
    copy(project, "django")
    project.pytest("--tb=short").expect(passed=4)


def test_flask_with_no_database(project):
    project.configure('[tool.hermetic]\napp = "ticker:app"\n[tool.hermetic.redis]')
    copy(project, "flask")
    project.pytest("--tb=short").expect(passed=8)


@pytest.mark.in_full
def test_tables_on_two_workers(project, major):
    project.schema(SCHEMA, postgres=major)
    project.write("test_database.py", (APPS / "asgi/check_database.py").read_text())
    project.pytest("-n", "2", "--tb=short").expect(passed=14)


@pytest.mark.in_full
def test_a_server_that_cannot_decode_still_notifies(project):
    project.own_templates()
    project.plugins("asyncio")
    project.schema(SCHEMA, top='app = "board:app"')
    copy(project, "asgi")
    project.write(
        "test_refused.py",
        """
        import hermetic, pytest

        def test_refused(subscribe):
            with pytest.raises(hermetic.HermeticError, match="(?s)TABLE_UNAVAILABLE.*wal_level"):
                subscribe.table("notes")
        """,
    )
    with stand_in.running() as server:
        chosen = ("test_refused.py", "test_routes.py::test_a_leak_is_seen_whichever_way_it_goes")
        project.pytest(*OPTIONS, *chosen, TEST_DATABASE_URL=server.url()).expect(passed=7)
