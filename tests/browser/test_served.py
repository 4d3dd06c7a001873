import re
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from procrastinate.schema import SchemaManager

HERE = Path(__file__).parent / "served"
TASKS = "django.tasks" if find_spec("django.tasks") else "django_tasks"
SETTINGS = f"""
    SECRET_KEY, COLOUR, ROOT_URLCONF = "for tests", "red", "django_app"
    ALLOWED_HOSTS, MEDIA_ROOT = ["shop.example.com"], "uploads"
    INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.staticfiles", "blog"]
    DATABASES = {{"default": {{
        "ENGINE": "django.db.backends.postgresql", "NAME": "shop", "CONN_MAX_AGE": None
    }}}}
    STATIC_URL, STATIC_ROOT, STATICFILES_DIRS = "/static/", "collected", ["assets"]
    STORAGES = {{
        "default": {{"BACKEND": "django.core.files.storage.FileSystemStorage"}},
        "staticfiles": {{"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}},
    }}
    CHANNEL_LAYERS = {{"default": {{"BACKEND": "channels.layers.InMemoryChannelLayer"}}}}
    TASKS = {{"default": {{"BACKEND": "{TASKS}.backends.immediate.ImmediateBackend"}}}}
"""
OUTSIDE_PYTEST = """
    from dataclasses import replace
    from pathlib import Path
    from calls import fetch, get
    from hermetic import config
    from hermetic.browser import served
    from hermetic.exercise import host
    from hermetic.scope import Scope

    with host.open(replace(config.load(Path.cwd()), app="django_app:wsgi")) as sandbox:
        app = served.of(sandbox)
        for _ in range(2):
            with sandbox.scope("a picture", "key"):
                assert get(app.url, "/count") == 1
                assert fetch(app.url, get(app.url, "/asset")).status == 200
                assert fetch(app.url, "/static/blog.js").status == 200
                assert Path(get(app.url, "/save")).is_relative_to(sandbox.gate.policy.folder)
        sandbox.enter(test := Scope("a test", "test"))
        sandbox.leave(test)
        assert fetch(app.url, "/count").status == 503
    print("done")
"""
TINY = """
    import os, subprocess
    child = subprocess.Popen(["sleep", "600"])
    def app(environ, start):
        start("200 OK", [])
        return [b"[%d, %d]" % (os.getpid(), child.pid)]
"""


def copy(project, *names):
    for name in ("calls.py", *names):
        project.write(name, (HERE / name).read_text())


def report_of(run, test):
    return re.search(rf"(?s)_ {test} _+\n(.*?)\n(___|===)", run.output)[1]


def test_an_asgi_app_shares_the_sandbox(project):
    top = 'app = "starlette_app:create()"\ndeadline = 120'
    project.schema("create table notes (id serial primary key, body text);", top=top)
    copy(project, "starlette_app.py", "starlette_suite.py")
    run = project.pytest("starlette_suite.py", "--tb=short").expect(passed=18, failed=4)
    assert "pay.test" in report_of(run, "test_fails_by_the_seal")
    raised = report_of(run, "test_fails_by_an_exception")
    assert "X_E2E_APP_RAISED: GET /boom raised ValueError" in raised
    assert 'raise ValueError("planted")' in raised
    assert "X_TEST_TIMEOUT" in report_of(run, "test_fails_late_with_requests_in_flight")
    assert re.search(r"- server log -+\nGET /vendor 200", run.output), run.output
    died = report_of(run, "test_fails_by_dying")
    assert re.search(r"(?s)X_E2E_APP_FAILED: .* died: .*status 3.*last words", died)


def test_jobs_of_the_app_and_of_any_child_reach_the_test(project):
    top = 'app = "queues_app:app"\ndeadline = 120'
    project.schema(SchemaManager.get_schema(), "[tool.hermetic.redis]", top=top)
    copy(project, "queues_app.py", "queues_suite.py")
    project.write("alone.py", "import dramatiq\n@dramatiq.actor\ndef hello(number): pass")
    project.pytest("queues_suite.py", "--tb=short").expect(passed=19)


@pytest.mark.in_full
def test_dbos_that_a_lifespan_launches_on_a_worker(project):
    project.schema("select 1;", top='app = "shop:app"\ndeadline = 120')
    copy(project)
    project.write(
        "shop.py",
        """
        from contextlib import asynccontextmanager
        from dbos import DBOS
        from fastapi import FastAPI

        @DBOS.workflow()
        def double(number):
            return 2 * number

        @asynccontextmanager
        async def lifespan(app):
            DBOS(config={"name": "shop"})
            DBOS.launch()
            yield
            DBOS.destroy()

        app = FastAPI(lifespan=lifespan)
        app.get("/")(lambda: DBOS.start_workflow(double, 21).workflow_id)
        """,
    )
    project.write(
        "test_it.py",
        """
        import pytest
        from calls import get

        @pytest.mark.parametrize("restart", [True, False])
        def test_it(deploy, jobs, restart):
            get(deploy.url, "/")
            if restart:
                deploy.restart()
            assert [execution.result for execution in jobs.drain()] == [42]
        """,
    )
    project.pytest("-n1").expect(passed=2)


def test_django_within_pytest_and_outside_it(project):
    project.configure(
        '[tool.hermetic]\napp = "django_app:asgi"\ndeadline = 120\n'
        '[tool.hermetic.database]\nmigrate = { django = "settings" }'
    )
    copy(project, "django_app.py", "django_suite.py")
    project.write("settings.py", SETTINGS)
    project.write("blog/__init__.py", "")
    project.write("blog/static/blog.js", "")
    project.write("assets/site.css", "p { color: red }")
    project.pytest("django_suite.py", "--tb=short").expect(passed=8)
    project.write("outside.py", OUTSIDE_PYTEST)
    run = project.run([sys.executable, "outside.py"])
    assert (run.status, run.stdout) == (0, "done\n"), run.output
    assert not (project.root / "uploads").exists()


def test_an_app_that_cannot_start_is_tried_once(project):
    project.configure('[tool.hermetic]\napp = "broken:app"\ndeadline = 120')
    project.write("broken.py", "import os\nos.mkdir('tried')\nos.environ['STRIPE_ACCOUNT']")
    project.write(
        "test_it.py",
        """
        import sys
        from types import SimpleNamespace
        import pytest
        from hermetic import sandbox
        from hermetic.browser import served

        def test_one(deploy): pass
        def test_two(deploy): pass
        def test_by_itself():
            with pytest.raises(Exception, match="STRIPE_ACCOUNT"):
                served.of(sandbox.active()).start()

        def test_one_that_takes_too_long(monkeypatch):
            monkeypatch.setattr(served, "START", 0)
            with pytest.raises(Exception, match="X_E2E_APP_FAILED.*gave no answer for 0 s"):
                served.Served(sandbox.active()).start()

        def test_what_is_missing(monkeypatch):
            with pytest.raises(Exception, match='write app = "shop.main:app"'):
                served.Served(SimpleNamespace(config=SimpleNamespace(app=None)))
            monkeypatch.setitem(sys.modules, "uvicorn", None)
            with pytest.raises(Exception, match="needs uvicorn"):
                served.Served(sandbox.active())
        """,
    )
    run = project.pytest().expect(passed=3, errors=2)
    assert "X_E2E_APP_FAILED: broken:app did not start" in run.output
    assert "KeyError: 'STRIPE_ACCOUNT'" in run.output
    assert "FileExistsError" not in run.output
    assert not re.search(r'File ".*/hermetic/.*", line', run.output)


def test_nothing_outlives_a_killed_run(project):
    project.configure('[tool.hermetic]\napp = "tiny:app"\ndeadline = 120')
    copy(project)
    project.write("tiny.py", TINY)
    project.write(
        "test_it.py",
        """
        import os, pathlib
        from calls import get

        def test_killed(deploy):
            pathlib.Path("pids").write_text(" ".join(map(str, get(deploy.url, "/"))))
            os.kill(os.getpid(), 9)
        """,
    )
    assert project.pytest().status == -signal.SIGKILL
    pids = (project.root / "pids").read_text().split()

    def alive():
        listed = subprocess.run(["ps", "-o", "stat=", *pids], capture_output=True, check=False)
        return [state for state in listed.stdout.split() if not state.startswith(b"Z")]

    until = time.monotonic() + 30
    while alive() and time.monotonic() < until:
        time.sleep(0.05)
    assert len(pids) == 2
    assert not alive()
