"""Run by test_celery.py. The same tasks die in a real worker and in a crash proof."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import redis
from celery import Celery

URL = os.environ["REDIS_URL"]
app = Celery("killed", broker=URL, backend=URL)
app.conf.worker_lost_wait = 0.01
app.conf.broker_transport_options = {"visibility_timeout": float(os.environ.get("LEASE", 3600))}
client = redis.from_url(URL)

SETTINGS = {
    "default": {},
    "late": {"acks_late": True},
    "late and reject": {"acks_late": True, "reject_on_worker_lost": True},
    "retry": {"retry_on_worker_lost": True, "default_retry_delay": 0},
}
COMES_BACK = {
    "pool's child process": {"late and reject", "retry"},
    "machine": {"late", "late and reject"},
}


def two_steps(key, death=None):
    if client.append(key, "a") == 1:
        if death == "machine":
            signal.pause()
        elif death:
            os.kill(os.getpid(), signal.SIGKILL)
    client.append(key, "b")


TASKS = {name: app.task(two_steps, name=name, **options) for name, options in SETTINGS.items()}


@contextmanager
def worker(children, **variables):
    options = ["-c", str(children), "--without-mingle", "--without-gossip", "--without-heartbeat"]
    command = [sys.executable, "-m", "celery", "-A", __name__, "worker", *options]
    with subprocess.Popen(command, env=os.environ | variables, start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    # Until Redis has seen it go, it would hand a message to the dead worker.
    wait_until(lambda: not client.info("clients")["blocked_clients"])


def wait_until(condition):
    while not condition():  # The test's deadline ends this.
        time.sleep(0.02)


@pytest.mark.clock("real")
def test_a_real_worker():
    def send(death):
        return [task.delay(f"{death}: {name}", death) for name, task in TASKS.items()]

    with worker(len(TASKS)):
        results = send("pool's child process")
        wait_until(lambda: all(result.ready() for result in results))
        send("machine")
        wait_until(lambda: all(client.get(f"machine: {name}") for name in TASKS))
        # The parent acknowledges a moment after its child has begun.
        wait_until(lambda: client.hlen("unacked") == sum(t.acks_late for t in TASKS.values()))
    with worker(1, LEASE="0.001"):
        for _ in range(2):  # What it restored as it started is in front of the second.
            wait_until(TASKS["default"].delay("last").ready)

    for death, again in COMES_BACK.items():
        found = {name: client.get(f"{death}: {name}") for name in TASKS}
        assert found == {name: b"aab" if name in again else b"a" for name in TASKS}, death


@pytest.mark.parametrize("name", TASKS)
def test_our_verdicts(jobs, name):
    proof = jobs.using(may_repeat={"redis": "it only shows each attempt"}).crash_proof(
        TASKS[name], "key"
    )
    assert (proof.verdict == "lost") == (name != "late and reject")
    runs = [run for run in proof.runs if run.fault == "killed"]
    first = next(run.point for run in runs if run.boundary == "Redis write")
    found = {
        run.death: (run.verdict == "lost", run.trace.outcomes) for run in runs if run.point == first
    }
    assert found == {
        death: (False, ["killed", "completed"]) if name in again else (True, ["killed"])
        for death, again in COMES_BACK.items()
    }
