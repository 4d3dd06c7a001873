"""Jobs on Django's tasks, Dramatiq and RQ, beside a round trip through each one's own worker."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hermetic.children import Outside

SETTINGS = """
SECRET_KEY = "for tests"
INSTALLED_APPS = ["django_tasks_db"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}
"""
TESTS = """
import statistics, time
from datetime import UTC, datetime, timedelta
import hermetic, pytest, requests

DAY, OPTIONS = timedelta(days=1), {}

def work(days=0, calls=False):
    if calls:  # Not a loop, which would be one boundary.
        requests.put("https://pay.test/x", json=0)
        requests.put("https://pay.test/x", json=1)
        requests.put("https://pay.test/x", json=2)
        requests.put("https://pay.test/x", json=3)
    if days:
        tomorrow(days - 1)

def report(label, call, rounds):
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    with open("figures", "a") as file:
        print(f"  {label}: {statistics.median(times) * 1000:.2f} ms", file=file)

def test_ours(jobs, network):
    network.mock("https://pay.test/x", hermetic.Response(200))
    def days():
        jobs.enqueue(job, 3)
        assert len(jobs.tick("3d")) == 4
    def proof():
        assert jobs.crash_proof(job, 0, True, **OPTIONS).verdict == "held"
    report("three days", days, 5)
    report("a proof of five boundaries", proof, 3)
    report("enqueue and drain", lambda: jobs.run(job).result, 50)

@pytest.mark.clock("real")
def test_theirs():
    report("enqueue, and start and stop its own worker", round_trip, 10)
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
    for name, (app, tables) in LIBRARIES.items():
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            (root / "pyproject.toml").write_text(f"[tool.hermetic]\ndeadline = 120\n{tables}")
            (root / "settings.py").write_text(SETTINGS)
            (root / "test_it.py").write_text(TESTS + app)
            command = [sys.executable, "-m", "pytest", "-q", "-phermetic"]
            variables = Outside(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
            done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            print(name, (root / "figures").read_text(), sep="\n", end="", flush=True)


if __name__ == "__main__":
    main()
