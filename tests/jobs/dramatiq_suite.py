"""Run by test_dramatiq.py, in a project of its own."""

import asyncio
import os
import time

import dramatiq
import pytest
import requests
from dramatiq import middleware
from dramatiq.brokers.redis import RedisBroker
from dramatiq.brokers.stub import StubBroker
from dramatiq.results import ResultFailure, Results, ResultTimeout
from dramatiq.results.backends import RedisBackend
from redis import Redis

import hermetic
from hermetic.conformance import queues

CHARGES = "https://pay.test/charges"
broker = RedisBroker(url="redis://broker.test")
broker.add_middleware(Results(backend=RedisBackend(url="redis://broker.test"), store_results=True))
broker.add_middleware(middleware.AsyncIO())
dramatiq.set_broker(broker)


@dramatiq.actor(max_retries=0)
def probe(action, value=None):
    return queues.perform(action, value)


def later(seconds, action):
    probe.send_with_options(args=(action,), delay=seconds * 1000)


TestConformance = queues.suite.against(redis=lambda: queues.Subject(probe, later))


@dramatiq.actor
def charge(key=None):
    requests.post(CHARGES, json={"order": 1}, headers={"Idempotency-Key": key}, timeout=1)
    if key == "and a receipt":
        probe.send("echo", "receipt")


def test_a_double_charge(jobs, network):
    network.mock(CHARGES, hermetic.Response(201))
    assert jobs.crash_proof(charge).verdict == "diverged"
    assert jobs.crash_proof(charge, "order-1").verdict == "held"
    [finding] = jobs.crash_proof(charge, "and a receipt").findings
    assert "enqueue probe" in finding.cause
    runs = jobs.simulate(lambda: [charge.send("order-1") for _ in range(2)], lambda: None)
    assert {fault.partition(":")[0] for run in runs for fault in run.faults} >= {"lease_lapse"}


@dramatiq.actor(max_retries=2, min_backoff=60_000)
def failing():
    raise ValueError("no luck")


def test_retries_back_off(jobs):
    message = failing.send()
    assert jobs.drain().outcomes == ["retried"]
    assert jobs.tick("1d").outcomes == ["retried", "failed"]
    with pytest.raises(ResultFailure, match="no luck"):
        message.get_result()


@dramatiq.actor(priority=-1)
async def double(number):
    await asyncio.sleep(0)
    return number * 2


def test_pipelines_results_and_priorities(jobs):
    probe.send("echo")
    assert (double.message(1) | double.message()).run().get_result(block=True) == 4
    assert [execution.name for execution in jobs.trace] == ["double", "double", "probe"]
    with pytest.raises(ResultTimeout):
        double.send_with_options(args=(1,), delay=1000).get_result(block=True)


@dramatiq.actor(max_retries=1, time_limit=60_000)
def dawdle(seconds):
    time.sleep(seconds)


def test_a_time_limit(jobs):
    assert jobs.run(dawdle, 0.002).outcomes == ["completed"]
    assert isinstance(jobs.run(dawdle, 61).last.error, middleware.TimeLimitExceeded)
    assert jobs.tick("1h").outcomes == ["failed"]
    dawdle.send_with_options(args=(0.002,), time_limit=1)
    assert jobs.drain().outcomes == ["retried"]


def test_a_message_for_another_service(jobs):
    broker.enqueue(dramatiq.Message("default", "theirs", (), {}, {}))
    assert isinstance(jobs.drain().last.error, dramatiq.ActorNotFound)


def test_an_old_message_expires(jobs):
    probe.send_with_options(args=("echo",), delay=2000, max_age=1000)
    assert jobs.tick("1m").outcomes == ["expired"]


def test_flush_and_join(jobs):
    probe.send("echo", 1)
    broker.flush_all()
    probe.send("echo", 2)
    broker.join("default")
    assert [execution.result for execution in jobs.trace] == [2]


def test_an_enqueue_is_caught_without_jobs():
    assert probe.send("echo").actor_name == "probe"


class EagerBroker(StubBroker):
    def enqueue(self, message, *, delay=None):
        self.get_actor(message.actor_name)(*message.args)


def test_an_eager_broker_waits_for_jobs(jobs):
    ran = []
    dramatiq.actor(ran.append, broker=EagerBroker()).send(1)
    assert ran == []
    jobs.drain()
    assert ran == [1]


@pytest.mark.clock("real")
@pytest.mark.parametrize("kind", ["stub", "redis"])
def test_a_suites_own_worker_is_left_alone(kind, request):
    client, ran = Redis.from_url(os.environ["REDIS_URL"]), []
    request.addfinalizer(client.close)
    own = StubBroker() if kind == "stub" else RedisBroker(client=client)
    own.add_middleware(Results(backend=RedisBackend(client=client), store_results=True))
    own.add_middleware(middleware.AsyncIO())
    actor = dramatiq.actor(ran.append, broker=own)
    actor.send(0)
    own.flush_all()
    message = actor.send(1)
    worker = dramatiq.Worker(own, worker_timeout=20, worker_threads=1)
    worker.start()
    own.join("default", timeout=20_000)
    worker.stop()
    assert (ran, message.get_result(backend=own.get_results_backend())) == ([1], None)


@dramatiq.actor
def interrupted():
    raise KeyboardInterrupt


def test_an_interrupt_is_not_swallowed(jobs):
    with pytest.raises(KeyboardInterrupt):
        jobs.run(interrupted)
