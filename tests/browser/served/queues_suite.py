import json
import os
import subprocess
import sys

import pytest
from calls import begin, fetch, get
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect


@pytest.mark.parametrize("way", ["celery", "dramatiq", "procrastinate", "dbos", "dbos-queue", "rq"])
def test_the_test_runs_the_job(deploy, jobs, way):
    assert jobs.queued() == []
    get(deploy.url, f"/enqueue/{way}")
    assert len(jobs.queued()) == 1
    [execution] = jobs.drain()
    assert execution.outcome == "completed"
    assert way == "dramatiq" or execution.result == [7, os.getpid()]
    get(deploy.url, f"/enqueue/{way}")  # For no later test to find.


@pytest.mark.parametrize("way", ["celery", "dramatiq", "dbos"])
def test_without_jobs_no_broker_is_reached(deploy, way):
    get(deploy.url, f"/enqueue/{way}")


def test_the_apps_own_workers_run_unless_the_test_does(deploy):
    assert get(deploy.url, "/dbos")[1] != os.getpid()


def test_they_take_nothing_from_the_test(deploy, jobs):
    for path in ("/enqueue/procrastinate", "/enqueue/dbos-queue", "/work"):
        get(deploy.url, path)
    assert [execution.result for execution in jobs.drain()] == [[7, os.getpid()]] * 2


def test_results_reach_the_app(deploy, jobs):
    task = get(deploy.url, "/enqueue/chord")
    assert get(deploy.url, f"/result/{task}") == ["PENDING", None]
    jobs.drain()
    here = os.getpid()
    assert get(deploy.url, f"/result/{task}") == ["SUCCESS", [[[1, here], [2, here]], here]]


def test_a_revoked_task(deploy, jobs):
    get(deploy.url, "/enqueue/revoked")
    assert [execution.outcome for execution in jobs.drain()] == ["cancelled"]


def test_a_checkpoint(deploy, jobs, db):
    get(deploy.url, "/enqueue/celery")
    with db.checkpoint():
        get(deploy.url, "/enqueue/celery")
    assert len(jobs.queued()) == 1


def test_any_child(jobs):
    subprocess.run([sys.executable, "-c", "import alone; alone.hello.send(1)"], check=True)
    assert "alone" not in sys.modules
    [execution] = jobs.drain()
    assert (execution.name, execution.outcome) == ("hello", "completed")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork(jobs):
    import queues_app

    if not (child := os.fork()):
        try:
            queues_app.on_celery.delay(7)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert [execution.result for execution in jobs.drain()] == [[7, os.getpid()]]


def test_what_wsgi_is_given(deploy):
    path, headers = "/echo/caf%C3%A9/x?q=%C3%BC", {"Cookie": "a=1; b=2"}
    answer = fetch(deploy.url, path, "POST", iter([b"in ", b"parts"]), headers=headers)
    assert json.loads(answer.body) == ["café/x", "ü", "in parts", {"a": "1", "b": "2"}]
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws{deploy.url[4:]}/")


def test_an_endless_wsgi_stream(deploy):
    with begin(deploy.url, "/events") as stream:
        assert stream.getresponse().readline() == b"data: tick\n"
        deploy.wait()
    assert "stream closed" in deploy.log()


def test_flask_tells_of_its_errors(deploy):
    assert fetch(deploy.url, "/boom").status == 500
    assert ["ValueError: planted" in error.cause for error in deploy.errors()] == [True]
