from importlib.util import find_spec
from pathlib import Path

PACKAGE = "django.tasks" if find_spec("django.tasks") else "django_tasks"
SETTINGS = """
    SECRET_KEY = "for tests"
    INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "django_tasks_db"]
    DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
    TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}
"""
WITHOUT_A_WORKER = f"""
    import asyncio
    from datetime import timedelta
    import pytest
    from django.utils import timezone
    from {PACKAGE} import default_task_backend, exceptions, task
    from hermetic.conformance import queues

    @task
    def probe(action, value=None):
        return queues.perform(action, value)

    def later(seconds, action):
        probe.using(run_after=timezone.now() + timedelta(seconds=seconds)).enqueue(action)

    def test_a_moved_seam(jobs, monkeypatch):
        monkeypatch.delattr("{PACKAGE}.backends.immediate.ImmediateBackend._execute_task")
        with pytest.raises(Exception, match="X_JOB_LIBRARY_UNSUPPORTED"):
            jobs._queues.find(probe)[0]._memory._holding("{PACKAGE}")

    TestConformance = queues.suite.against(dummy=lambda: queues.Subject(probe, later, False))

    def test_the_dummy_backend_is_kept():
        result = probe.enqueue("echo")
        assert default_task_backend.get_result(result.id) == result
        assert len(default_task_backend.results) == 1
        default_task_backend.clear()

    def test_results_and_priorities(jobs):
        result = probe.enqueue("echo", 1)
        probe.using(priority=1).enqueue("echo", 2)
        assert [execution.result for execution in jobs.drain()] == [2, 1]
        result.refresh()
        assert result.return_value == 1
        assert default_task_backend.get_result(result.id).return_value == 1
        assert asyncio.run(default_task_backend.aget_result(result.id)).return_value == 1
        with pytest.raises(exceptions.TaskResultDoesNotExist):
            probe.get_result("none")
        assert jobs.crash_proof(probe, "echo").verdict == "lost"
"""


def shop(project, settings=SETTINGS):
    project.plugins("django")
    project.configure(
        """
        DJANGO_SETTINGS_MODULE = "settings"
        [tool.hermetic]
        deadline = 120
        [tool.hermetic.database]
        migrate = "django"
        """
    )
    project.write("settings.py", settings)


def test_the_database_backend(project):
    shop(project)
    project.write("suite.py", Path(__file__).with_name("django_tasks_suite.py").read_text())
    project.pytest("suite.py", "--tb=short").expect(passed=36)


def test_an_app_with_no_worker(project):
    dummy = SETTINGS.replace(
        "django_tasks_db.DatabaseBackend", f"{PACKAGE}.backends.dummy.DummyBackend"
    )
    shop(project, dummy.replace(', "django_tasks_db"', ""))
    project.write("test_it.py", WITHOUT_A_WORKER)
    project.pytest("--tb=short").expect(passed=16)


def test_a_moved_seam_fails_only_the_tests_that_name_jobs(project):
    shop(project)
    project.write(
        "test_it.py",
        """
        from django_tasks_db.management.commands.db_worker import Worker
        del Worker.run_task

        def test_with(jobs): pass
        def test_without(): pass
        """,
    )
    assert "X_JOB_LIBRARY_UNSUPPORTED" in project.pytest().expect(passed=1, errors=1).stdout
