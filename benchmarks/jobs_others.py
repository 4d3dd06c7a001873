"""Jobs on Django's tasks, Dramatiq and RQ, beside a round trip through each one's own worker."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hermetic.children import Outside

PROJECT = """
[tool.hermetic]
deadline = 120
[tool.hermetic.redis]
[tool.hermetic.database]
migrate = { django = "settings" }
"""
SETTINGS = """
SECRET_KEY = "for tests"
INSTALLED_APPS = ["django_tasks_db"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}
"""
TESTS = """
import os, statistics, time
from datetime import timedelta
import dramatiq, pytest, redis, requests, rq
from django.core.management import call_command
from django.utils import timezone
from django_tasks import task
from django_tasks_db.models import DBTaskResult
from dramatiq.brokers.stub import StubBroker
import hermetic

def work(days=0, calls=0, library=None):
    if calls:  # Not a loop, which would be one boundary.
        requests.put("https://pay.test/x", json=0)
        requests.put("https://pay.test/x", json=1)
        requests.put("https://pay.test/x", json=2)
        requests.put("https://pay.test/x", json=3)
    if days:
        LATER[library](days - 1, 0, library)

@task
def on_django(*args): work(*args)
broker = StubBroker()
on_dramatiq = dramatiq.actor(work, broker=broker)
queue = rq.Queue(connection=redis.Redis.from_url(os.environ["REDIS_URL"]))
hermetic.job_recovery(lambda: DBTaskResult.objects.running().update(status="READY"))
DAY = timedelta(days=1)
TASKS = {"django": on_django, "dramatiq": on_dramatiq, "rq": work}
LATER = {
    "django": lambda *args: on_django.using(run_after=timezone.now() + DAY).enqueue(*args),
    "dramatiq": lambda *args: on_dramatiq.send_with_options(args=args, delay=DAY),
    "rq": lambda *args: queue.enqueue_in(DAY, work, *args),
}

def report(label, call, rounds):
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    with open("figures", "a") as file:
        print(f"{label}: {statistics.median(times) * 1000:.2f} ms", file=file)

@pytest.mark.parametrize("library", TASKS)
def test_ours(jobs, network, library):
    network.mock("https://pay.test/x", hermetic.Response(200))
    job, options = TASKS[library], {"retry": rq.Retry(3)} if library == "rq" else {}
    def days():
        jobs.enqueue(job, 3, 0, library)
        assert len(jobs.tick("3d")) == 4
    def proof():
        assert jobs.crash_proof(job, 0, 1, **options).verdict == "held"
    report(f"{library}, enqueue and drain", lambda: jobs.run(job).result, 50)
    report(f"{library}, three days", days, 5)
    report(f"{library}, a proof of five boundaries", proof, 3)

@pytest.mark.clock("real")
def test_theirs():
    def django():
        on_django.enqueue()
        call_command("db_worker", "--batch", "--no-startup-delay", "--no-reload", verbosity=0)
    def on_rq():
        queue.enqueue(work)
        rq.SimpleWorker([queue], connection=queue.connection).work(burst=True)
    def stub():
        on_dramatiq.send()
        broker.join("default")
    report("django, its own worker", django, 20)
    report("rq, its own worker", on_rq, 3)
    worker = dramatiq.Worker(broker, worker_timeout=100)
    worker.start()
    report("dramatiq, its own worker, already started", stub, 50)
    worker.stop()
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "pyproject.toml").write_text(PROJECT)
        (root / "settings.py").write_text(SETTINGS)
        (root / "test_it.py").write_text(TESTS)
        command = [sys.executable, "-m", "pytest", "-q", "-pno:django"]
        done = subprocess.run(
            command, cwd=root, env=Outside(os.environ), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        print(*sorted((root / "figures").read_text().splitlines()), sep="\n")


if __name__ == "__main__":
    main()
