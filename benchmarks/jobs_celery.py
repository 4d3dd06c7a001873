"""Celery under `jobs`, against a round trip through Celery's own test worker."""

from workload import figures, report, schema

TEST = """
import psycopg, pytest
from celery import Celery
from celery.contrib.testing.worker import start_worker
from timing import measure

app = Celery("bench", broker="memory://", backend="cache+memory://")
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)

@app.task
def echo(value):
    return value

@app.task
def day(left):
    if left:
        day.apply_async([left - 1], countdown=86400)

@app.task
def four_commits():
    insert = "insert into t0 (id, name) values (%s, 'a') on conflict do nothing"
    with psycopg.connect(autocommit=True) as connection:
        connection.execute(insert, [1])
        connection.execute(insert, [2])
        connection.execute(insert, [3])
        connection.execute(insert, [4])

def test_ours(jobs):
    def workflow():
        jobs.enqueue(day, 3)
        assert jobs.tick("3d").outcomes == ["completed"] * 4

    def prove():
        proof = jobs.crash_proof(four_commits)
        assert (proof.verdict, len(proof.points)) == ("held", 5)

    measure("ours", lambda: jobs.run(echo, 1).result, 300)
    measure("workflow", workflow, 20)
    measure("proof", prove, 5)

@pytest.mark.clock("real")
@pytest.mark.parametrize("poll", [None, 0.001])
def test_theirs(poll):
    app.conf.broker_transport_options = {"polling_interval": poll}
    with start_worker(app, perform_ping_check=False):
        measure(f"theirs {poll}", lambda: echo.delay(1).get(interval=poll or 0.5), 31 if poll else 5)
"""


def main():
    ms = figures(TEST, sql=schema(1))
    report("Celery: enqueue and drain a job", ms["ours"], "ms")
    report("  faster than its test worker", ms["theirs None"] / ms["ours"], "x", "at least 10")
    report("  faster than that, polling each millisecond", ms["theirs 0.001"] / ms["ours"], "x")
    report("Celery: a three-day workflow", ms["workflow"], "ms", "under 100")
    report("Celery: a crash proof of five boundaries", ms["proof"], "ms", "under 500")
