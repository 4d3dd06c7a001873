from pathlib import Path


def test_rq(project):
    project.configure("[tool.hermetic.redis]")
    project.write("suite.py", Path(__file__).with_name("rq_suite.py").read_text())
    project.pytest("suite.py", "--tb=short").expect(passed=34)


def test_with_no_private_redis_an_enqueue_is_refused(project):
    project.configure("[tool.hermetic]")
    project.write(
        "test_it.py",
        """
        import pytest
        from redis import Redis
        from rq import Queue

        def test_with(jobs):
            with pytest.raises(Exception, match=r"add \\[tool.hermetic.redis"):
                jobs.run(test_without)

        def test_without():
            with pytest.raises(Exception, match="X_REDIS_UNAVAILABLE"):
                Queue(connection=Redis("broker.test")).enqueue(print)
        """,
    )
    project.pytest().expect(passed=2)


def test_a_version_that_is_not_known_leaves_the_operations_to_be_exercised(project):
    project.configure('[tool.hermetic]\napp = "shop:app"\n[tool.hermetic.database]')
    project.share_templates("no migrations")
    project.write(
        "shop.py",
        """
        from hermetic.patching import when_imported
        when_imported("rq.worker.base", lambda it: delattr(it.BaseWorker, "handle_job_retry"))
        import flask, rq

        app = flask.Flask(__name__)
        app.get("/")(lambda: "hello")
        """,
    )
    report = project.hermetic("exercise", "--json", "--runs", "1").json
    assert [finding["code"] for finding in report["findings"]] == ["X_JOB_LIBRARY_UNSUPPORTED"]
    assert [record["outcome"] for record in report["data"]["records"]] == ["reached"]


def test_a_moved_seam(project):
    project.configure("[tool.hermetic]")
    project.write(
        "test_it.py",
        """
        from hermetic.patching import when_imported
        when_imported("rq.worker.base", lambda it: delattr(it.BaseWorker, "handle_job_retry"))
        import rq

        def test_with(jobs): pass
        def test_without(): pass
        """,
    )
    assert "X_JOB_LIBRARY_UNSUPPORTED" in project.pytest().expect(passed=1, errors=1).stdout
