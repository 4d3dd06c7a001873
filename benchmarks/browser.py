"""A warm e2e test under hermetic, audit included, beside pytest-playwright on `live_server`.

The large schema is Wagtail's and django-oscar's, and needs: pip install wagtail django-oscar
sorl-thumbnail. Both sides drive the same installed Chromium, and only ours records a trace.
"""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

import django_project
from workload import median, per_test, report, rounds, sandbox

from hermetic.browser import chromium

ROUNDS, TESTS = rounds(3), 20

SMALL = """
import os

SECRET_KEY = "benchmark"
STATIC_URL = "/static/"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", **eval(os.environ["PEER"])}}
"""
SERVED = """
ROOT_URLCONF = "pages"
ALLOWED_HOSTS = ["*"]
"""
PAGES = """
from django.contrib.auth.models import Group
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

def groups(request):
    if request.method == "POST":
        Group.objects.create(name=request.POST["name"])
        return redirect("/")
    items = "".join(f"<li>{group.name}</li>" for group in Group.objects.all())
    return HttpResponse(
        '<!doctype html><html lang="en"><title>Groups</title><link rel="icon" href="data:,">'
        f'<main><h1>Groups</h1><ul>{items}</ul><form method="post">'
        '<label>Name <input name="name"></label><button>Add</button></form></main>'
    )

urlpatterns = [path("", groups)]
application = get_wsgi_application()
"""
TEST = f"""
import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect

@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("n", range({TESTS}))
def test_it(page, home, n):
    Group.objects.create(name="buyers")
    page.goto(home)
    expect(page.get_by_text("buyers")).to_be_visible()
    page.get_by_label("Name").fill("sellers")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("sellers")).to_be_visible()
    assert Group.objects.filter(name="sellers").count() == 1
"""
OUR_FIXTURES = """
@pytest.fixture
def home():
    return "/"
"""
THEIR_FIXTURES = """
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"

@pytest.fixture
def home(live_server):
    return live_server.url

@pytest.fixture(scope="session")
def browser_type_launch_args():
    unresolved = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"
    return {"executable_path": os.environ["CHROME_PATH"], "args": [unresolved]}
"""
OURS = django_project.OURS
THEIRS = [*django_project.THEIRS, "playwright"]


def compare(name, settings, variables):
    with tempfile.TemporaryDirectory() as folder:
        django_project.write(root := Path(folder))
        (root / "settings.py").write_text(settings + SERVED)
        (root / "pages.py").write_text(PAGES)
        with (root / "pyproject.toml").open("a") as file:
            file.write('[tool.hermetic]\napp = "pages:application"\n')
        taken = [
            (
                per_test(root, OUR_FIXTURES, TEST, OURS, variables),
                per_test(root, THEIR_FIXTURES, TEST, THEIRS, variables),
            )
            for _ in range(ROUNDS)
        ]
    ours, theirs = map(median, zip(*taken, strict=True))
    report(f"a warm e2e test, {name}", ours, "ms")
    report("  with pytest-playwright and live_server", theirs, "ms")
    report("    that over ours", theirs / ours, "x", "at least 2")


def main():
    outside = dict(os.environ, CHROME_PATH=chromium.find())
    with sandbox("") as opened:
        peer = opened.hosts["db"].admin
        place = {"HOST": peer.host, "PORT": peer.port, "USER": peer.user, "PASSWORD": peer.password}
        compare("on a small schema", SMALL, outside | {"PEER": repr(place | {"NAME": "small"})})
        if not find_spec("oscar"):
            print("a warm e2e test on the large schema: skipped, as django-oscar is not installed")
            return
        large = outside | {"PEER": repr(place | {"NAME": "large"})}
        compare("with Wagtail and django-oscar", django_project.SETTINGS, large)
