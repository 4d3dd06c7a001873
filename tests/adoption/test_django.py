"""Django, with and without pytest-django."""

import json
import sqlite3
from contextlib import closing

import pytest
from projects import in_full

from hermetic.evals.baselines import digest

HEAD = """
    import asyncio, subprocess, sys, urllib.request
    import hermetic, psycopg, pytest
    from django.contrib.contenttypes.models import ContentType
    from django.core.cache import cache
    from django.db import connection, connections, transaction
    from django.test import TestCase, TransactionTestCase
    from django.utils import timezone, translation
    from shop.models import Delivery, Store

    def commits():
        '''Starts clean, and dirties all that a test can.'''
        assert sorted(Delivery.objects.values_list("code", flat=True)) == ["courier", "post"]
        assert cache.add("key", 1)
        assert translation.get_language() != "de" and timezone.get_current_timezone_name() != "Japan"
        translation.activate("de"), timezone.activate("Japan")
        with pytest.raises(ContentType.DoesNotExist):
            ContentType.objects.get_by_natural_key("made", "up")
        ContentType.objects.create(app_label="made", model="up")
        ContentType.objects.get_by_natural_key("made", "up")
        with connection.cursor() as cursor:
            cursor.execute("show lock_timeout")
            assert cursor.fetchone() == ("0",)
            cursor.execute("set lock_timeout = '9s'")
        Delivery.objects.all().delete()
        ran = []
        with transaction.atomic():
            store = Store.objects.create(slug="a", name="A")
            transaction.on_commit(lambda: ran.append(1))
        with pytest.raises(transaction.TransactionManagementError):
            list(Store.objects.select_for_update())
        with psycopg.connect() as other:
            assert other.execute("select count(*) from shop_store where slug = 'a'").fetchone() == (1,)
        assert ran
        return store
"""
CASES = """
    class Committing(TransactionTestCase):
        fixtures, reset_sequences, serialized_rollback = ["stores"], True, True

        def test_first(self):
            assert Store.objects.get().slug == "loaded"
            assert commits().pk == 2

        test_second = test_first

    class RolledBack(TestCase):
        @classmethod
        def setUpTestData(cls):
            cls.store = Store.objects.create(slug="class")

        def test_first(self):
            assert connection.in_atomic_block and Store.objects.get() == self.store
            with self.captureOnCommitCallbacks() as callbacks:
                transaction.on_commit(print)
            assert callbacks == [print]
            self.store.delete()

        test_second = test_first

    @pytest.mark.django_db
    @pytest.mark.parametrize("again", range(2))
    def test_marked(again):
        assert commits().pk == 1

    @pytest.mark.parametrize("again", range(2))
    def test_a_schema_change_async_code_and_a_child(db, again):
        asyncio.run(Store.objects.acreate(slug="async"))
        script = "from shop.models import Store; Store.objects.create(slug='child')"
        subprocess.run([sys.executable, "manage.py", "shell", "-v0", "-c", script], check=True)
        assert [change.after.slug for change in db.changes()] == ["async", "child"]
        with connection.cursor() as cursor:
            cursor.execute("alter table shop_store add extra integer")
"""
WITH_ITS_FIXTURES = """
    @pytest.mark.parametrize("name", ["db", "transactional_db", "django_db_reset_sequences"])
    def test_fixtures(request, name):
        request.getfixturevalue(name)
        assert commits().pk == 1

    @pytest.mark.parametrize("again", range(2))
    def test_live_server(live_server, again):
        commits()
        with urllib.request.urlopen(f"{live_server.url}/a/") as page:
            assert b"<h1>A</h1>" in page.read()

    def test_helpers(db, django_capture_on_commit_callbacks, django_assert_num_queries, mailoutbox):
        from django.core.mail import send_mail

        def send():
            send_mail("Hi", "", None, ["a@b.test"])

        with django_capture_on_commit_callbacks() as callbacks:
            transaction.on_commit(send)
            with transaction.atomic():
                transaction.on_commit(send)
            with transaction.atomic():
                transaction.on_commit(print), transaction.set_rollback(True)
        assert (callbacks, mailoutbox) == ([send, send], [])
        with django_capture_on_commit_callbacks(execute=True) as callbacks:
            transaction.on_commit(lambda: transaction.on_commit(send))
        assert (len(callbacks), len(mailoutbox)) == (2, 1)
        with django_assert_num_queries(1):
            Store.objects.bulk_create([Store(slug="a"), Store(slug="b")])
        with django_assert_num_queries(3), transaction.atomic():
            Store.objects.count()

    def test_kept_on_the_rollback(db):
        assert connection.in_atomic_block

    def test_a_page_is_rendered_with_its_rows(render):
        assert Store.objects.count() == 0

    def test_a_subscription_has_them_too(subscribe):
        assert Store.objects.count() == 0

    def open_a_store(slug):
        return Store.objects.create(slug=slug).pk, Store.objects.count()

    each_case_has_its_own_rows = hermetic.Eval(
        open_a_store,
        cases=[hermetic.Case(name, "same", (1, 1)) for name in "ab"],
        scorers=[hermetic.scorers.exact()],
    )

    def test_still_blocked_without_a_marker():
        with pytest.raises(RuntimeError, match="not allowed"):
            Store.objects.count()
"""
STORES = '[{"model": "shop.store", "fields": {"slug": "loaded", "name": "Loaded"}}]'
AS_PSYCOPG2 = """
import sys
import psycopg as kept
sys.modules["psycopg"] = None
import django.db.backends.postgresql.base as backend
sys.modules["psycopg"] = kept
assert backend.Database.__name__ == "psycopg2"
"""


@pytest.mark.parametrize(("workers", "driver"), [("-n0", "psycopg"), ("-n2", "psycopg2")])
def test_with_pytest_django(shop, workers, driver):
    if driver == "psycopg":
        shop.autoload()
    else:
        shop.plugins("django")
        shop.settings(AS_PSYCOPG2)
    shop.write(
        "pyproject.toml",
        """
        [tool.hermetic]
        keep_rollback = ["test_it.py::test_kept_on_the_rollback"]
        [tool.hermetic.database]
        migrate = "django"
    """,
    )
    shop.write("shop/fixtures/stores.json", STORES)
    shop.write("test_it.py", HEAD + CASES + WITH_ITS_FIXTURES)
    baseline = {"format": 1, "model": "", "prompt": digest([]), "scores": {"a": 1, "b": 1}}
    shop.write("__evals__/test_it.each_case_has_its_own_rows.json", json.dumps(baseline))
    shop.pytest(workers, "-Wignore::ResourceWarning").expect(passed=19)


def test_without_pytest_django(shop):
    shop.write("shop/fixtures/stores.json", STORES)
    shop.write("test_it.py", HEAD + CASES)
    shop.pytest("--strict-markers", "-Wignore::ResourceWarning").expect(passed=8)


def test_a_late_pytest_django_an_overridden_setup_and_a_leaked_receiver(shop):
    shop.plugins("django")
    shop.write(
        "conftest.py",
        """
        import pytest

        @pytest.fixture(scope="session")
        def django_db_setup(django_db_setup, django_db_blocker):
            from shop.models import Store
            with django_db_blocker.unblock():
                Store.objects.create(slug="session")
        """,
    )
    shop.write(
        "test_it.py",
        """
        import pytest
        from django.db.models.signals import post_save
        from shop.models import Store

        saved = []

        def note(**_):
            saved.append(1)

        def test_leaks(db):
            post_save.connect(note, Store)
            assert db.value("delete from shop_store returning slug") == "session"

        def test_next(db):
            Store.objects.get().save()
            assert saved == []
        """,
    )
    assert "added the signal receiver note" in shop.pytest().expect(passed=2, errors=1).stdout


@pytest.mark.parametrize("workers", [*in_full("-n0"), "-n1"])
def test_every_alias_has_a_clone(shop, workers):
    shop.plugins("django")
    shop.settings("""
elsewhere = {"ENGINE": "django.db.backends.postgresql", "HOST": "db.test", "OPTIONS": {"sslmode": "require"}}
DATABASES["replica"] = {**elsewhere, "NAME": "shop", "TEST": {"MIRROR": "default"}}
DATABASES["Reporting-EU"] = {**elsewhere, "NAME": "reporting"}
""")
    shop.write(
        "test_it.py",
        """
        import pytest
        from shop.models import Delivery, Store

        @pytest.mark.django_db(databases="__all__")
        @pytest.mark.parametrize("again", range(2))
        def test_it(databases, again):
            Store.objects.create(slug="primary")
            assert Store.objects.using("replica").get().slug == "primary"
            assert Store.objects.using("Reporting-EU").create(slug="other").pk == 1
            assert Delivery.objects.using("Reporting-EU").all().delete()[0] == 2
            assert len(databases["reporting_eu"].changes()) == 3
        """,
    )
    shop.pytest(workers).expect(passed=2)


@pytest.mark.in_full
def test_the_template_follows_what_shapes_it_and_nothing_else(shop):
    def why():
        run = shop.hermetic("doctor", "--json")
        assert run.status == 0, run.output
        return run.json["data"]["databases"][0]["template"].partition("(")[2][:-1]

    shop.own_templates()
    shop.settings('INSTALLED_APPS += ["loose"]')
    shop.write("loose/__init__.py", "")
    shop.write("loose/models.py", "from django.db import models\nclass Tag(models.Model): ...\n")
    shop.write("shop/prices.py", "POST = 400")
    shop.append("shop/models.py", "import shop.prices")
    shop.append("shop/migrations/0002_deliveries.py", "from ..prices import POST")
    assert why() == "no template is cached"
    shop.append("shop/models.py", "# A method changes.")
    assert why() == ""
    for name in ("shop/migrations/0001_initial.py", "loose/models.py", "shop/prices.py"):
        shop.append(name, "# Edited.")
        assert why() == f"{name} changed"


def test_sqlite_and_a_test_runner_are_named(shop):
    shop.settings('TEST_RUNNER = "config.runner.Runner"')
    assert "config.runner.Runner" in shop.hermetic("doctor").refused("X_DJANGO_TEST_RUNNER").output
    shop.settings('DATABASES["default"]["ENGINE"] = "django.db.backends.sqlite3"')
    assert "tool.hermetic.env" in shop.pytest().refused("X_DB_NOT_POSTGRES").output


def test_an_alias_on_another_engine_is_never_the_real_one(shop):
    shop.settings('DATABASES["side"] = {"ENGINE": "django.db.backends.sqlite3", "NAME": "side.db"}')
    with closing(sqlite3.connect(shop.root / "side.db", isolation_level=None)) as real:
        real.execute("create table auth_group as select 1 as id")
    before = (shop.root / "side.db").read_bytes()
    shop.write(
        "test_it.py",
        """
        from django.test import TransactionTestCase

        class Flushed(TransactionTestCase):
            databases = "__all__"

            def test_it(self): ...
        """,
    )
    run = shop.pytest()
    assert run.status == 1
    assert "install pytest-django" in run.output
    shop.plugins("django")
    shop.pytest().expect(passed=1)
    assert (shop.root / "side.db").read_bytes() == before


def test_an_empty_default_shared_caches_and_temporary_tables(shop):
    shop.plugins("django")
    shop.append("pyproject.toml", "\n[tool.hermetic.redis]")
    shop.settings("""
DATABASES = {"default": {}, "main": DATABASES["default"] | {"TEST": {"DEPENDENCIES": []}}}
DATABASE_ROUTERS = [type("Router", (), dict.fromkeys(["db_for_read", "db_for_write"], lambda *_, **__: "main"))()]
CACHES = {
    "default": {"BACKEND": "django.core.cache.backends.filebased.FileBasedCache", "LOCATION": "kept"},
    "redis": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": "redis://cache.test:6379/2"},
}
""")
    shop.write(
        "test_it.py",
        """
        import pytest
        from django.core.cache import caches
        from django.db import connections

        @pytest.mark.django_db(databases=["main"])
        @pytest.mark.parametrize("name", ["one", "two"])
        def test_it(name):
            assert {cache.get_or_set("store:1", name) for cache in caches.all()} == {name}
            with connections["main"].cursor() as cursor:
                cursor.execute("SELECT * INTO TEMP copied FROM shop_store")
        """,
    )
    shop.pytest("-Wignore::ResourceWarning").expect(passed=2)
    assert "migrating" not in shop.pytest("-Wignore::ResourceWarning").expect(passed=2).output
    assert not (shop.root / "kept").exists()


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("conftest.py", "import os\nos.environ['DJANGO_SETTINGS_MODULE'] = 'config.testing'"),
        ("tox.ini", "[testenv]\nsetenv =\n  DJANGO_SETTINGS_MODULE = config.testing"),
        ("pytest.ini", "[pytest]\nenv = D:DJANGO_SETTINGS_MODULE=config.testing"),
        ("tests/pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = config.testing"),
    ],
)
@pytest.mark.in_full
def test_the_tests_settings_win_over_those_of_manage_py(shop, file, content):
    shop.plugins("django")
    shop.write(file, content)
    shop.write("config/testing.py", "from config.settings import *\nTESTING = True")
    shop.write("tests/test_it.py", "def test_it(db, settings): assert settings.TESTING")
    if file == "conftest.py":
        assert '{ django = "config.testing" }' in shop.pytest().refused("X_CONFIG_INVALID").output
    shop.write("pyproject.toml", "")
    assert shop.hermetic("init").status == 0
    shop.pytest("tests", "--rootdir=.").expect(passed=1)


def test_factories_and_loops(shop):
    shop.plugins("django")
    shop.write(
        "test_it.py",
        """
        import pytest
        from django.contrib.auth.models import Permission, User
        from django.test import TestCase
        from hermetic import Factories

        class Within(TestCase):
            def test_it(self):
                user = User.objects.create(username="uncommitted")
                Factories().create("auth_user_groups", user=user)
                made = Factories().create(User)
                made.full_clean()
                assert made.is_active and user.groups.count() == 1

        @pytest.mark.parametrize("eager", [False, True])
        def test_loop(db, statements, factory, eager):
            made = [each.pk for each in factory.create_list(Permission, 5)]
            query = Permission.objects.filter(pk__in=made)
            for each in query.select_related("content_type") if eager else query:
                assert each.content_type.model
        """,
    )
    assert '.select_related("content_type")' in shop.pytest().expect(passed=2, failed=1).stdout
