"""Jobs on Django's tasks, Dramatiq and RQ, beside a round trip through each one's own worker."""

from workload import figures, report

SETTINGS = """
SECRET_KEY = "for tests"
INSTALLED_APPS = ["django_tasks_db"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}
"""
TESTS = """
from datetime import UTC, datetime, timedelta
import hermetic, pytest, requests
from timing import measure

DAY, OPTIONS = timedelta(days=1), {}

def work(days=0, calls=False):
    if calls:  # Not a loop, which would be one boundary.
        requests.put("https://pay.test/x", json=0)
        requests.put("https://pay.test/x", json=1)
        requests.put("https://pay.test/x", json=2)
        requests.put("https://pay.test/x", json=3)
    if days:
        tomorrow(days - 1)

def test_ours(jobs, network):
    network.mock("https://pay.test/x", hermetic.Response(200))
    def days():
        jobs.enqueue(job, 3)
        assert len(jobs.tick("3d")) == 4
    def proof():
        assert jobs.crash_proof(job, 0, True, **OPTIONS).verdict == "held"
    measure("three days", days, 5)
    measure("a proof of five boundaries", proof, 3)
    measure("enqueue and drain", lambda: jobs.run(job).result, 50)

@pytest.mark.clock("real")
def test_theirs():
    measure("enqueue, and start and stop its own worker", round_trip, 10)
"""
DJANGO = """
from django.core.management import call_command
from django_tasks import task
from django_tasks_db.models import DBTaskResult

hermetic.job_recovery(lambda: DBTaskResult.objects.running().update(status="READY"))

@task
def job(*args):
    work(*args)

def tomorrow(days):
    job.using(run_after=datetime.now(UTC) + DAY).enqueue(days)

def round_trip():
    job.enqueue()
    call_command("db_worker", "--batch", "--no-startup-delay", "--no-reload", verbosity=0)
"""
DRAMATIQ = """
import dramatiq
from dramatiq.brokers.stub import StubBroker

job = dramatiq.actor(work, broker=StubBroker())

def tomorrow(days):
    job.send_with_options(args=(days,), delay=DAY)

def round_trip():
    worker = dramatiq.Worker(job.broker, worker_timeout=100)
    worker.start()
    job.send()
    job.broker.join("default")
    worker.stop()
"""
RQ = """
import redis, rq

job, queue, OPTIONS = work, rq.Queue(connection=redis.Redis()), {"retry": rq.Retry(3)}

class Worker(rq.SimpleWorker):
    def subscribe(self):
        "Its listener for commands can take a minute to stop."

def tomorrow(days):
    queue.enqueue_in(DAY, work, days)

def round_trip():
    queue.enqueue(work)
    Worker([queue], connection=queue.connection).work(burst=True)
"""
LIBRARIES = {
    "Django's tasks": (DJANGO, '[tool.hermetic.database]\nmigrate = { django = "settings" }'),
    "Dramatiq": (DRAMATIQ, ""),
    "RQ": (RQ, "[tool.hermetic.redis]"),
}


def main():
    for library, (app, tables) in LIBRARIES.items():
        found = figures(TESTS + app, f"[tool.hermetic]\n{tables}", files={"settings.py": SETTINGS})
        for name, ms in found.items():
            report(f"{library}: {name}", ms, "ms")
