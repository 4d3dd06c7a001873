"""Run by test_rq.py, in a project of its own."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
import requests
from redis import Redis
from rq import Queue, Retry, SimpleWorker, cron
from rq.decorators import job
from rq.job import Job
from rq.rate_limit import RateLimit
from rq.serializers import JSONSerializer
from rq.timeouts import JobTimeoutException

import hermetic
from hermetic.conformance import queues

CHARGES = "https://pay.test/charges"
PRODUCTION = "rediss://user:secret@broker.test/3"
queue = Queue(connection=Redis.from_url(PRODUCTION))


def probe(action, value=None):
    return queues.perform(action, value)


@job(queue, queue.connection, retry=Retry(max=1))
def retried(action, value=None):
    return queues.perform(action, value)


def subject(task, redelivers):
    def later(seconds, action):
        queue.enqueue_in(timedelta(seconds=seconds), task, action)

    return queues.Subject(task, later, redelivers)


TestConformance = queues.suite.against(
    plain=lambda: subject(probe, redelivers=False),
    retried=lambda: subject(retried, redelivers=True),
)


def charge(key=None):
    requests.post(CHARGES, json={"order": 1}, headers={"Idempotency-Key": key}, timeout=1)
    if key == "and a receipt":
        queue.enqueue(probe, "echo")


def test_a_double_charge_and_a_lost_job(jobs, network):
    network.mock(CHARGES, hermetic.Response(201))
    retry = Retry(max=3, interval=30)
    lost = jobs.crash_proof(charge, "order-1")
    assert (lost.verdict, "Retry(max=3)" in lost.findings[0].fix) == ("lost", True)
    assert jobs.crash_proof(charge, retry=retry).verdict == "diverged"
    assert jobs.crash_proof(charge, "order-1", retry=retry).verdict == "held"
    assert (
        "enqueue suite.probe"
        in jobs.crash_proof(charge, "and a receipt", retry=retry).findings[0].cause
    )
    runs = jobs.simulate(
        lambda: [queue.enqueue(charge, "order-1", retry=each) for each in (retry, retry, None)],
        lambda: not jobs.in_flight(),
    )
    assert {fault.partition(":")[0] for run in runs for fault in run.faults} >= {"lease_lapse"}


def asks_for_a_retry():
    return Retry(max=1, interval=5)


def test_retries(jobs, clock):
    began = clock.now()
    jobs.enqueue(probe, "fail", retry=Retry(max=2, interval=[60, 600]))
    ran = [(e.outcome, round((e.at - began).total_seconds() / 60)) for e in jobs.tick("1h")]
    assert ran == [("retried", 0), ("retried", 1), ("failed", 11)]
    jobs.enqueue(asks_for_a_retry)
    assert jobs.tick("1h").outcomes == ["retried", "failed"]


def test_dependencies_and_rate_limits(jobs):
    first = queue.enqueue_in(timedelta(hours=1), probe, "echo", 1)
    second = queue.enqueue(probe, "echo", 2, depends_on=first)
    for number in (3, 4):
        queue.enqueue(probe, "echo", number, rate_limit=RateLimit("vendor", concurrency=1))
    assert (jobs.depth(), len(jobs.due())) == (4, 1)
    assert [execution.result for execution in jobs.tick("1h")] == [3, 4, 1, 2]
    assert Job.fetch(second.id, Redis.from_url(PRODUCTION)).return_value() == 2


async def today():
    await asyncio.sleep(0)
    return datetime.now(UTC).date().isoformat()


def test_cron(jobs, clock, monkeypatch):
    monkeypatch.setattr(cron, "_job_data_registry", [])
    cron.register(today, "reports", cron="0 3 * * *")
    scheduler = cron.CronScheduler(queue.connection)
    scheduler.register(probe, "default", args=("echo", "interval"), interval=36 * 3600)
    clock.advance("3d")
    results = [execution.result for execution in jobs.drain()]
    assert (len(results), len(set(results)), results.count("interval")) == (5, 4, 2)


def test_a_queues_own_serializer_and_no_eager_mode(jobs):
    own = Queue("json", Redis(), serializer=JSONSerializer, is_async=False)
    own.enqueue(probe, "echo", (1, 2))
    assert (jobs.depth("json"), jobs.drain().result) == (1, [1, 2])


def test_eager_mode_and_a_suites_own_worker_are_left_alone():
    assert Queue("eager", Redis(), is_async=False).enqueue(probe, "echo", 1).return_value() == 1
    sent = queue.enqueue(probe, "echo", 2)
    worker = SimpleWorker([queue], connection=queue.connection)
    worker.subscribe = lambda: None  # Its listener for commands can take a minute to stop.
    worker.work(burst=True)
    assert sent.return_value() == 2


def dawdle(*pauses):
    for pause in pauses:
        time.sleep(pause)


def test_a_time_limit(jobs, clock):
    began = clock.now()
    assert isinstance(jobs.run(dawdle, 0.001, 60, job_timeout=60).last.error, JobTimeoutException)
    assert clock.now() - began == timedelta(seconds=60)
    assert jobs.run(dawdle, 0.001, job_timeout=-1).outcomes == ["completed"]
    assert jobs.crash_proof(dawdle, job_timeout=-1, retry=Retry(max=2)).verdict == "held"


def interrupted():
    raise KeyboardInterrupt


def test_an_interrupt_is_not_swallowed(jobs):
    with pytest.raises(KeyboardInterrupt):
        jobs.run(interrupted)
