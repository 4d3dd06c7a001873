from pathlib import Path

import pytest

HERE = Path(__file__).parent
SCHEMA = """
create table orders (id int primary key, total int not null, paid bool not null);
insert into orders values (1, 10, false);
create table notes (id serial primary key);
"""
REDIS = '[tool.hermetic.redis]\n[tool.hermetic.env]\nREDIS_URL = "{redis.url}"'


def run(project, suite, **variables):
    project.schema(SCHEMA, REDIS, top=f'jobs = "{suite}:app"\ndeadline = 90')
    project.write(f"{suite}.py", (HERE / f"{suite}.py").read_text())
    return project.pytest(f"{suite}.py", "--tb=short", **variables)


def test_running_proving_and_simulating(project):
    elsewhere = {"CELERY_BROKER_URL": "redis://a.test", "CELERY_RESULT_BACKEND": "redis://b.test"}
    run(project, "celery_suite", **elsewhere).expect(passed=53)


def test_verdicts_match_a_real_worker_that_is_killed(project):
    run(project, "celery_killed_suite").expect(passed=5)


@pytest.mark.parametrize(
    "move",
    [
        "import celery.app.trace as t; del t._install_stack_protection",
        "import celery.app.amqp as a; del a.AMQP.producer_pool",
    ],
)
def test_a_seam_that_has_moved(project, move):
    project.configure("[tool.hermetic]")
    project.write("moved.py", move)
    project.write("test_it.py", "def test_named(jobs): pass\ndef test_other(): pass")
    command = "import moved, pytest; raise SystemExit(pytest.main(['-W', 'ignore']))"
    found = project.run([project.pytest_command()[0], "-c", command])
    assert "X_JOB_LIBRARY_UNSUPPORTED" in found.expect(passed=1, errors=1).stdout


def test_a_bare_import_loads_no_more_of_celery(project):
    project.configure("[tool.hermetic]")
    project.write(
        "test_it.py",
        """
        import sys
        import celery, hermetic

        def test_it(jobs):
            assert not jobs.tick("1d")
            with hermetic.assert_error(code="X_JOB_UNKNOWN"):
                jobs.run(len)
            assert "kombu" not in sys.modules
        """,
    )
    project.pytest().expect(passed=1)


def test_with_django(project):
    project.configure(
        '[tool.hermetic]\njobs = "work:app"\n[tool.hermetic.database]\nmigrate = "django"'
    )
    project.write(
        "settings.py",
        """
        SECRET_KEY = "key"
        INSTALLED_APPS = ["locks"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "app"}}
        CELERY_TASK_ALWAYS_EAGER = True
        """,
    )
    project.write(
        "work.py",
        """
        from celery import Celery

        app = Celery("work")
        app.config_from_object("django.conf:settings", namespace="CELERY")
        app.autodiscover_tasks()
        """,
    )
    project.write("locks/__init__.py", "")
    project.write(
        "locks/tasks.py",
        """
        from celery import shared_task
        from django.db import connection

        @shared_task
        def backend():
            with connection.cursor() as cursor:
                cursor.execute("select pg_backend_pid()")
                return cursor.fetchone()[0]
        """,
    )
    project.write(
        "test_it.py",
        """
        from django.db import transaction

        def test_tasks_are_discovered_and_each_has_a_new_connection(jobs):
            assert len({jobs.run("locks.tasks.backend").result for _ in range(2)}) == 2

        def test_only_on_commit_follows_the_transaction(jobs):
            from locks.tasks import backend

            with transaction.atomic():
                backend.delay()
                backend.delay_on_commit()
                transaction.set_rollback(True)
            assert jobs.depth() == 1
            with transaction.atomic():
                backend.delay_on_commit()
                assert jobs.drain().outcomes == ["completed"]
            assert jobs.depth() == 1

        def test_eager_mode_is_back():
            from locks.tasks import backend

            assert backend.delay().successful()
        """,
    )
    project.pytest(DJANGO_SETTINGS_MODULE="settings").expect(passed=3)
