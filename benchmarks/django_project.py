"""A Wagtail and django-oscar project under hermetic, beside pytest-django's two modes.

It needs: pip install wagtail django-oscar sorl-thumbnail pytest-django
"""

import os
import tempfile
from pathlib import Path

from workload import median, per_test, report, rounds, run_pytest, sandbox

ROUNDS = rounds(3)

SETTINGS = """
import os
import oscar
from oscar.defaults import *

SECRET_KEY = "benchmark"
SITE_ID = 1
STATIC_URL = "/static/"
WAGTAILADMIN_BASE_URL = "http://localhost"
WAGTAIL = "admin users images documents search snippets embeds sites contrib.forms contrib.redirects"
INSTALLED_APPS = [
    *oscar.INSTALLED_APPS, "sorl.thumbnail", "taggit", "wagtail", "own",
    *(f"wagtail.{name}" for name in WAGTAIL.split()),
]
HAYSTACK_CONNECTIONS = {"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}}
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", **eval(os.environ["PEER"])}}
"""
MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    operations = [migrations.RunSQL("create table own_{} (id int)")]
"""
TEST = """
import os
import pytest
from django.contrib.auth.models import Group, User
from django.db import connection
from oscar.apps.catalogue.models import Product, ProductClass

@pytest.mark.django_db(transaction=bool(os.environ["FLUSH"]))
@pytest.mark.parametrize("n", range(int(os.environ["TESTS"])))
def test_it(n):
    User.objects.create(username="buyer").groups.add(Group.objects.create(name="buyers"))
    kind = ProductClass.objects.create(name="book")
    for title in "abc":
        Product.objects.create(product_class=kind, title=title)
    assert Product.objects.count() == 3
    connection.cursor().execute(f"select from own_{os.environ['TABLE']}")
"""
OURS, THEIRS = ["hermetic.plugin", "pytest_django.plugin"], ["pytest_django.plugin"]


def write(root):
    (root / "own/migrations").mkdir(parents=True)
    for package in ("own", "own/migrations"):
        (root / package / "__init__.py").touch()
    (root / "own/migrations/0001_initial.py").write_text(MIGRATION.format("first"))
    (root / "settings.py").write_text(SETTINGS)
    (root / "pyproject.toml").write_text(
        '[tool.pytest.ini_options]\nDJANGO_SETTINGS_MODULE = "settings"\npythonpath = ["."]\n'
        f'addopts = "--reuse-db"\n[tool.hermetic.database]\nmigrate = "django"\n'
        f'postgres = "{os.environ.get("BENCHMARK_POSTGRES", "18")}"\n'
    )


def main():
    outside = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder, sandbox("") as opened:
        # pytest-django uses a server with the same settings, and a database with no journal.
        peer, root = opened.hosts["db"].admin, Path(folder)
        place = {"HOST": peer.host, "PORT": peer.port, "USER": peer.user, "NAME": "peer"}
        outside |= {"PEER": repr(place | {"PASSWORD": peer.password}), "TABLE": "first"}
        write(root)

        def each(plugins, tests, flush=""):
            variables = outside | {"TESTS": str(tests), "FLUSH": flush}
            return per_test(root, "", TEST, plugins, variables)

        def one_test(plugins):
            (root / "conftest.py").write_text("")
            return run_pytest(root, plugins, variables=outside | {"TESTS": "1", "FLUSH": ""}) / 1000

        each(OURS, 10), each(THEIRS, 10)
        taken = [
            (each(OURS, 400), each(THEIRS, 400), one_test(OURS), one_test(THEIRS))
            for _ in range(ROUNDS)
        ]
        ours, rolled_back, start, reused = map(median, zip(*taken, strict=True))
        flushed = each(THEIRS, 26, flush="yes")
        report("a committing Django test", ours, "ms")
        report("  rolled back by pytest-django", rolled_back, "ms")
        report("    ours over that", ours / rolled_back, "x", "at most 1.15")
        report("  with transaction=True", flushed, "ms")
        report("    that over ours", flushed / ours, "x", "at least 30")
        report("a warm run of one test", start, "s")
        report("  with --reuse-db", reused, "s")
        report("    ours over that", start / reused, "x", "at most 1.5")
        (root / "own/migrations/0001_initial.py").write_text(MIGRATION.format("edited"))
        outside["TABLE"] = "edited"
        report("a run that notices an edited migration", one_test(OURS), "s")
