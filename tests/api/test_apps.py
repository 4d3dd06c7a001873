"""Three apps, each with its own tests, which use the `api` fixture as a user's would."""

from pathlib import Path

APPS = Path(__file__).with_name("apps")
OPTIONS = ("--tb=short", "-o", "asyncio_default_fixture_loop_scope=function")
NOTES = """
create table users (id serial primary key, name text not null);
create table notes (id serial primary key, title text not null);
"""


def copy(project, name):
    """Returns the number of its tests. Here they are check_*.py, so that our own run skips them."""
    files = {path.name: path.read_text() for path in (APPS / name).glob("*.py")}
    for file, content in files.items():
        project.write(file.replace("check_", "test_"), content)
    return sum(content.count("def test_") for content in files.values())


def test_fastapi_and_bare_asgi(project):
    project.schema(NOTES, top='app = "shop:wrapped"')
    project.plugins("asyncio")
    tests = copy(project, "asgi")
    run = project.pytest(*OPTIONS).expect(passed=tests - 1, failed=1)
    assert "test_a_loop_within_one_request_fails - X_N_PLUS_ONE_QUERY" in run.stdout
    assert (project.root / "lifespan.log").read_text() == "start\nend\n"


def test_django_with_ninja_and_rest_framework(project):
    project.configure(
        """
        [tool.hermetic]
        app = "django.core.wsgi:get_wsgi_application()"
        [tool.hermetic.database]
        migrate = { django = "settings" }
        """
    )
    project.plugins("asyncio")
    project.share_templates("api", "django")
    tests = copy(project, "django")
    project.write("shop/__init__.py", "")
    (project.root / "models.py").rename(project.root / "shop/models.py")
    project.pytest(*OPTIONS).expect(passed=tests)


def test_flask_bare_wsgi_and_mistakes(project):
    project.configure('[tool.hermetic]\napp = "shop:create_app()"')
    tests = copy(project, "flask")
    project.pytest().expect(passed=tests)
