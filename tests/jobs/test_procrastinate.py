from pathlib import Path

from procrastinate.schema import SchemaManager

HERE = Path(__file__).parent
SCHEMA = f"""
{SchemaManager.get_schema()}
create table orders (id int primary key, total int not null, paid bool not null);
insert into orders values (1, 10, false);
create table notes (id serial primary key, body text);
"""


def test_running_proving_and_simulating(project):
    project.schema(SCHEMA, top="deadline = 120")
    for name in ("procrastinate_tasks.py", "procrastinate_suite.py"):
        project.write(name, (HERE / name).read_text())
    project.pytest("procrastinate_suite.py", "--tb=short").expect(passed=58)


def test_with_django(project):
    project.configure('[tool.hermetic.database]\nmigrate = { django = "settings" }')
    project.write(
        "settings.py",
        """
        import os
        SECRET_KEY, USE_TZ = "test", True
        INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "procrastinate.contrib.django"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
        """,
    )
    project.write(
        "test_it.py",
        """
        from django.contrib.auth.models import Group
        from django.db import transaction
        from procrastinate.contrib.django import app

        @app.task
        def count(plus):
            return Group.objects.count() + plus

        @app.task
        async def count_async():
            await count.defer_async(plus=1)
            return await Group.objects.acount()

        @app.task
        def rolls_back():
            with transaction.atomic():
                count.defer(plus=0)
                transaction.set_rollback(True)

        @app.task
        def create(how):
            getattr(Group.objects, how)(name=f"group {Group.objects.count() * (how == 'create')}")

        @app.periodic(cron="*/10 * * * *")
        @app.task
        async def recover(timestamp):
            for job in await app.job_manager.get_stalled_jobs():
                await app.job_manager.retry_job(job)

        def test_in_a_transaction(jobs):
            with transaction.atomic():
                Group.objects.create(name="uncommitted")
                assert [e.result for e in jobs.run(count_async)] == [1, 2]
                count.defer(plus=0)
                assert jobs.queued()[0].kwargs == {"plus": 0}
                transaction.set_rollback(True)
            assert (jobs.depth(), jobs.run(count, plus=5).result) == (0, 5)

        def test_a_worker_defers_outside_the_jobs_transaction(jobs):
            assert [e.name for e in jobs.run(rolls_back)] == [rolls_back.name, count.name]
            assert [e.result for e in jobs.run(count_async)] == [0, 1]

        def test_proofs(jobs):
            assert jobs.crash_proof(create, how="create").verdict == "diverged"
            assert jobs.crash_proof(create, how="get_or_create").verdict == "held"
            jobs.simulate(lambda: [count_async.defer() for _ in "ab"], lambda: not jobs.depth(), seeds=3)
        """,
    )
    project.pytest("--tb=short").expect(passed=3)


def test_a_seam_that_has_moved(project):
    project.schema("select 1")
    project.write(
        "test_it.py",
        """
        import procrastinate.worker
        from hermetic import sandbox
        from hermetic.integrations.queues.procrastinate import Adapter
        from hermetic.jobs import queues

        del procrastinate.worker.Worker._process_job
        queues.of(sandbox.active()).add(Adapter, "procrastinate")

        def test_with_jobs(jobs): pass
        def test_without(): pass
        """,
    )
    assert "X_JOB_LIBRARY_UNSUPPORTED" in project.pytest().expect(passed=1, errors=1).stdout
