"""`page`, `sign_in` and `budget`, in a real browser. The first project's tests are in page_cases.py."""

import json
import os
import re
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import psutil
import pytest

HERE = Path(__file__).parent
EXERCISE = """
import hermetic

exercise = hermetic.Exercise(
    sign_in=lambda user: {
        "Authorization": f"Bearer token-of-{user['name']}",
        "Cookie": f"visitor=cookie-of-{user['name']}",
    }
)
"""
SECRETS = (
    *("token-of-ann", "cookie-of-ann", "remembered-value"),
    *("typed-in-secret", "pin7", "key-of-the-vendor"),
)


def notes(project):
    project.schema("create table notes (text text)", top='app = "notes:app"')
    project.write("notes.py", (HERE / "page_app.py").read_text())
    project.write("test_cases.py", (HERE / "page_cases.py").read_text())
    project.write("exercise.py", EXERCISE)
    project.plugins("asyncio")
    project.environment["VENDOR_KEY"] = "key-of-the-vendor"
    return "-o", "asyncio_default_fixture_loop_scope=function", "--tb=short"


def started_in(project):
    """The processes that are still running in the project's folder."""
    found = []
    for process in psutil.process_iter(["cwd", "status"]):
        if process.info["cwd"] == str(project.root) and process.info["status"] != "zombie":
            found.append(process)
    return found


def test_a_project_in_the_browser(project):
    run = project.pytest(*notes(project), "--hermetic-report=report.json")
    run.expect(passed=10, failed=3)
    findings = json.loads((project.root / "report.json").read_text())["findings"]
    assert {(each["at"].rpartition("::")[2], each["code"]) for each in findings} == {
        ("test_an_unmocked_host", "X_TEST_NETWORK_SEALED"),
        ("test_a_crashed_page", "X_BROWSER_CRASHED"),
        ("test_a_crashed_page", "X_E2E_A11Y_UNREADABLE"),
        ("test_a_dead_browser", "X_BROWSER_CRASHED"),
    }
    assert 'fix: network.mock("GET https://tracker.test/hit*"' in run.output
    assert "a script raised Error: in a timer" in run.output
    named = re.findall(r" (\.hermetic/e2e/\S*an_unmocked_host\S*)", run.output)
    picture, trace, log = (project.root / name for name in named)
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert "/remember" in log.read_text()
    with zipfile.ZipFile(trace) as archive:
        recorded = "".join(archive.read(name).decode() for name in archive.namelist())
    assert "plain-words" in recorded
    assert "frame-snapshot" in recorded
    for secret in SECRETS:
        assert secret not in recorded + log.read_text()
    assert [each.name() for each in started_in(project) if "chrom" in each.name()] == []


@pytest.mark.in_full
def test_a_test_draws_the_same_values_in_each_run(project):
    arguments = (*notes(project), "-s", "-k", "test_a_form")
    first, second = (re.search("drawn .*", project.pytest(*arguments).output)[0] for _ in "12")
    assert first == second


@pytest.mark.in_full
def test_nothing_outlives_a_killed_run(project):
    project.write(
        "test_waits.py",
        """
        def test_it(page):
            page.goto("/")
            print("open", flush=True)
            page.wait_for_timeout(60_000)
        """,
    )
    command = project.pytest_command(*notes(project), "-s", "test_waits.py")
    options = {"cwd": project.root, "env": project.environment, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as run:
        assert any(line.endswith(b"open\n") for line in run.stdout)
        family = psutil.Process(run.pid).children(recursive=True)
        assert any("chrom" in each.name().lower() for each in family)
        os.kill(run.pid, signal.SIGKILL)
    for _ in range(300):
        if not started_in(project):
            break
        time.sleep(0.1)
    assert started_in(project) == []


def test_a_django_suite_written_for_pytest_playwright(project):
    project.configure(
        """
        DJANGO_SETTINGS_MODULE = "settings"
        [tool.hermetic]
        app = "urls:application"
        [tool.hermetic.database]
        migrate = "django"
        """
    )
    project.write(
        "settings.py",
        """
        SECRET_KEY = "for the tests"
        ROOT_URLCONF, STATIC_URL, ALLOWED_HOSTS = "urls", "/static/", ["*"]
        INSTALLED_APPS = [f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")]
        MIDDLEWARE = [
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ]
        DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
        """,
    )
    project.write(
        "urls.py",
        """
        from django.core.wsgi import get_wsgi_application
        from django.http import HttpResponse
        from django.urls import path

        PAGE = "<!doctype html><html lang=en><title>Shop</title><main><h1>{}</h1>"
        urlpatterns = [path("", lambda request: HttpResponse(PAGE.format(request.user)))]
        application = get_wsgi_application()
        """,
    )
    project.write(
        "test_shop.py",
        """
        import pytest
        from django.contrib.auth.models import User
        from playwright.sync_api import expect

        @pytest.fixture(scope="session")
        def browser_context_args(browser_context_args):
            return {**browser_context_args, "viewport": {"width": 500, "height": 500}}

        @pytest.mark.locale("C.UTF-8")
        def test_a_session(context, page, sign_in, clock, db):
            assert page.context is context
            page.goto("/")
            sign_in(User.objects.create(username="ann"))
            page.reload()
            expect(page.get_by_role("heading")).to_have_text("ann")
            assert page.evaluate("innerWidth") == 500
            assert User.objects.get().username == "ann"
            clock.advance("15d")
            assert page.request.get("/").text().endswith("<h1>AnonymousUser</h1>")

        @pytest.mark.filterwarnings("ignore")
        def test_its_own_server_and_trace(page, live_server, clock, tmp_path):
            page.context.tracing.start()
            page.goto("/")
            assert page.url == live_server.url + "/"
            assert page.evaluate("Date.now()") == clock.now().timestamp() * 1000
            page.context.tracing.stop(path=tmp_path / "own.zip")
            assert (tmp_path / "own.zip").exists()

        class TestAPageThatIsNoBrowsers:
            @pytest.fixture
            def page(self):
                return "a row"

            def test_it(self, page, request):
                assert page == "a row"
                assert not request.node.get_closest_marker("e2e")
        """,
    )
    project.environment["PYTEST_ADDOPTS"] = "-p playwright -p pytest_django.plugin -p hermetic"
    # pytest-playwright's own `base_url` fixture draws that warning.
    project.pytest("-Wignore:Session-scoped fixtures defined as").expect(passed=3)


def test_without_a_browser_that_starts(project):
    project.configure("[tool.hermetic]")
    broken = project.write("broken", "#!/bin/sh\necho 'libnss3.so is missing' >&2\nexit 127\n")
    broken.chmod(0o755)
    project.write(
        "test_it.py",
        """
        import json
        from importlib.resources import files

        import pytest

        import hermetic
        from hermetic.browser import chromium

        @pytest.mark.parametrize("n", range(2))
        def test_it(page, n):
            pass

        def test_a_wrong_path(monkeypatch):
            monkeypatch.setenv("CHROME_PATH", "no/such/browser")
            with pytest.raises(hermetic.HermeticError, match="X_BROWSER_MISSING: CHROME_PATH is"):
                chromium.find()

        @pytest.mark.e2e
        def test_none_installed(monkeypatch, tmp_path):
            monkeypatch.delenv("CHROME_PATH")
            monkeypatch.setattr(chromium, "_PLACES", ())
            for name in ("PATH", "PLAYWRIGHT_BROWSERS_PATH"):
                monkeypatch.setenv(name, str(tmp_path))
            with pytest.raises(hermetic.HermeticError, match="fix: python -m playwright install"):
                chromium.find()

        @pytest.mark.e2e
        def test_a_downloaded_shell_comes_before_a_whole_browser(monkeypatch, tmp_path):
            monkeypatch.delenv("CHROME_PATH")
            for name in ("PATH", "PLAYWRIGHT_BROWSERS_PATH"):
                monkeypatch.setenv(name, str(tmp_path))
            listed = json.loads((files("playwright") / "driver/package/browsers.json").read_text())
            (revision,) = (
                each["revision"]
                for each in listed["browsers"]
                if each["name"] == "chromium-headless-shell"
            )
            shell = tmp_path / f"chromium_headless_shell-{revision}/linux/chrome-headless-shell"
            shell.parent.mkdir(parents=True)
            for program in (shell, tmp_path / "chromium"):
                program.touch(0o755)
            assert chromium.find() == str(shell)
            assert chromium.find(headless=False) == str(tmp_path / "chromium")
        """,
    )
    run = project.pytest(CHROME_PATH=str(broken)).expect(passed=3, errors=2)
    assert f"X_CDP_LAUNCH_FAILED: {broken} did not start" in run.output
    for said in ("attempt 2: ", "libnss3.so is missing", "exitCode=127"):
        assert said in run.output
