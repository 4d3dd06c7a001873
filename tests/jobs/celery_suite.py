"""Run by test_celery.py, in a project of its own."""

import asyncio
import os
import smtplib
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage

import psycopg
import pytest
import redis
import requests
from celery import Celery, Task, chain, chord, exceptions, group, shared_task, signals
from celery.schedules import crontab, schedule
from kombu import Exchange, Queue
from kombu.common import Broadcast
from kombu.exceptions import ContentDisallowed, EncodeError

import hermetic
from hermetic import assert_error
from hermetic.conformance import queues as conformance

SAFE = {"acks_late": True, "reject_on_worker_lost": True}
app = Celery("shop", broker="redis://broker.test", backend="redis://results.test")
app.conf.timezone = "America/New_York"
app.conf.task_routes = {"*.report": {"queue": "reports"}}
other = Celery("other", set_as_current=False)


def sql(query, *params):
    with psycopg.connect(autocommit=True) as connection:
        cursor = connection.execute(query, params)
        return cursor.fetchone() if cursor.description else None


@pytest.fixture
def settings():
    """Changes to the app's settings, which last for the test."""
    before = dict(app.conf.changes)
    yield app.conf
    app.conf.changes.clear()
    app.conf.changes.update(before)


@app.task
def echo(value=None):
    return value


@app.task
def add(*numbers):
    return sum(sum(n) if isinstance(n, list) else n for n in numbers)


@app.task
def report():
    return datetime.now(UTC).isoformat()


@app.task(autoretry_for=[ValueError], max_retries=2, retry_backoff=60, retry_jitter=False)
def flaky():
    raise ValueError("no luck")


@app.task
def failing(*_):
    raise KeyError("no luck")


@app.task(rate_limit="2/m")
def limited():
    pass


@app.task(bind=True, acks_late=True)
def unusual(self, how):
    if self.request.delivery_info["redelivered"]:
        return "again"
    if how == "replace":
        return self.replace(echo.s("replaced"))
    if how == "exit":
        sys.exit(1)
    if how == "wait":
        return echo.delay(1).get()
    if how == "insist":
        return echo.delay(1).get(disable_sync_subtasks=False)
    raise exceptions.Reject("not now", requeue=how == "requeue")


class Wrapped(Task):
    def __call__(self, *args):
        return super().__call__(*args)


@app.task(bind=True, base=Wrapped)
def own_id(self):
    return self.request.id


@other.task(name="other.hello", shared=False)
def hello():
    from celery import current_app

    return current_app.main


@shared_task(bind=True)
def shared(self):
    return self.app.main


@app.task(**SAFE)
def conforming(action, value=None):
    return conformance.perform(action, value)


@app.task
def conforming_by_default(action, value=None):
    return conformance.perform(action, value)


def subject(task, **options):
    return lambda: conformance.Subject(
        task, lambda seconds, action: task.apply_async([action], countdown=seconds), **options
    )


TestConformance = conformance.suite.against(
    late=subject(conforming), early=subject(conforming_by_default, redelivers=False)
)


def test_without_the_fixture_nothing_is_sent_or_run(settings):
    result = echo.delay(1)
    assert result.state == "PENDING"
    assert other.send_task("anything").id
    with assert_error(code="X_JOB_INCOMPLETE", cause="no worker"):
        result.get()
    settings.task_always_eager = True
    assert echo.delay(2).get() == 2


def twice(number):
    return 2 * number


def test_a_broker_of_the_suite_is_left_alone(monkeypatch):
    monkeypatch.delenv("CELERY_BROKER_URL")
    monkeypatch.delenv("CELERY_RESULT_BACKEND")
    from celery.contrib.testing.worker import start_worker

    with Celery("own", broker="memory://", backend="cache+memory://", set_as_current=False) as own:
        own.conf.broker_transport_options = {"polling_interval": 0.01}
        own.conf.worker_hijack_root_logger = False
        double = own.task(twice, shared=False)
        result = double.delay(2)
        with start_worker(own, perform_ping_check=False):
            assert result.get(timeout=30, interval=0.01) == 4
            own.control.revoke("anything")
    app.set_current()
    app.set_default()
    with Celery("ours", broker=os.environ["REDIS_URL"], set_as_current=False) as ours:
        ours.send_task("anything")
    with redis.from_url(os.environ["REDIS_URL"]) as client:
        assert client.llen("celery") == 1


def test_the_fixture_turns_eager_mode_off(jobs, settings):
    settings.task_always_eager = True
    result = echo.delay((1, 2))
    assert (jobs.depth(), result.get(), jobs.depth()) == (1, [1, 2], 0)


def test_messages_are_serialized_and_routed(jobs, settings):
    with pytest.raises(EncodeError):
        echo.delay(object())
    report.delay()
    assert (jobs.depth("reports"), jobs.depth("celery")) == (1, 0)
    echo.apply_async([{1}], serializer="pickle")
    assert isinstance(jobs.drain().executions[-1].error, ContentDisallowed)
    settings.accept_content = ["pickle"]
    echo.apply_async([(1,)], serializer="pickle", compression="zlib")
    assert jobs.drain().result == (1,)


def test_other_protocols_exchanges_and_messages(jobs):
    with Celery("old", set_as_current=False) as old:
        old.conf.task_protocol = 1
        feeds = Queue("feeds", Exchange("topics", "topic"), "feed.#")
        old.conf.task_queues = [Queue("celery"), feeds, Broadcast("all", queue="mine")]
        old.send_task(echo.name, [1], exchange="topics", routing_key="feed.new", queue="feeds")
        old.send_task(echo.name, [2], queue="mine", countdown=5)
        assert [job.queue for job in jobs.queued()] == ["feeds", "mine"]
        assert [each.result for each in jobs.tick("5s")] == [1, 2]
    with app.connection() as connection, connection.SimpleQueue("raw") as raw:
        raw.put({"a": 1})
        assert (raw.qsize(), jobs.depth(), raw.get_nowait().payload) == (1, 0, {"a": 1})
        with pytest.raises(raw.Empty):
            raw.get_nowait()
    echo.delay()
    assert (app.control.purge(), jobs.depth(), app.control.ping()) == (1, 0, [])


def test_retries_back_off_on_the_clock(jobs, clock):
    start, result = clock.now(), flaky.delay()
    ran = [(e.outcome, (e.at - start).seconds, type(e.error)) for e in jobs.tick("1h")]
    assert ran == [
        ("retried", 0, ValueError),
        ("retried", 60, ValueError),
        ("failed", 180, ValueError),
    ]
    with pytest.raises(ValueError, match="no luck"):
        result.get()


def test_chains_groups_and_chords(jobs):
    assert chain(add.s(1, 2), add.s(3), add.s(4))().get() == 10
    assert group(add.s(n, n) for n in range(3))().get() == [0, 2, 4]
    assert chord([add.s(1, 2), add.s(3) | add.s(4)], add.s(10))().get() == 20
    with pytest.raises(KeyError):
        chain(failing.s(), echo.s()).on_error(echo.si("told"))().get()
    assert jobs.trace.executions[-1].result == "told"
    with pytest.raises(exceptions.ChordError):
        chord([add.s(1), failing.s()], add.s())().get()


def test_get_never_hangs(jobs, clock):
    start, result = clock.now(), echo.apply_async([1], countdown=60)
    with assert_error(code="X_JOB_INCOMPLETE", cause="for ever"):
        result.get()
    with pytest.raises(exceptions.TimeoutError):
        result.get(timeout=59)
    assert (result.get(timeout=600), clock.now() - start) == (1, timedelta(seconds=60))
    assert "Never call result.get()" in str(jobs.run(unusual, "wait").executions[0].error)
    assert jobs.run(unusual, "insist").result == 1
    with pytest.raises(NotImplementedError), pytest.MonkeyPatch.context() as patch:  # noqa: PT012
        patch.delenv("CELERY_RESULT_BACKEND")
        hello.delay().get()


def test_revoking_and_expiring(jobs, clock, db):
    heard = []
    signals.task_revoked.connect(hear := lambda expired, **_: heard.append(expired))
    result = echo.delay()
    with db.checkpoint():
        result.revoke()
        assert (result.state, jobs.drain().outcomes) == ("REVOKED", ["cancelled"])
    result = app.AsyncResult(result.id)  # The first has cached its state.
    assert (result.state, jobs.drain().outcomes) == ("PENDING", ["completed"])
    stamped = echo.s()
    stamped.stamp(batch="old")
    stamped.delay()
    app.control.revoke_by_stamped_headers({"batch": "old"})
    echo.apply_async(expires=10)
    clock.advance("11s")
    assert (jobs.drain().outcomes, heard) == (["cancelled", "expired"], [False, False, True])
    signals.task_revoked.disconnect(hear)


def test_rate_limits(jobs, clock):
    def seconds():
        start = clock.now()
        group(limited.s() for _ in range(3))()
        return [(each.at - start).seconds for each in jobs.tick("1h")]

    assert seconds() == [0, 30, 60]
    app.control.rate_limit(limited.name, "1/s")
    assert seconds() == [0, 1, 2]


def test_time_limits(jobs, clock):
    @app.task(soft_time_limit=60, time_limit=90)
    def dawdle(tidying):
        try:
            time.sleep(3600)
        except exceptions.SoftTimeLimitExceeded:
            time.sleep(tidying)
            return "gave up"

    began = clock.now()
    assert jobs.run(dawdle, 0).result == "gave up"
    assert clock.now() - began == timedelta(seconds=60)
    for sent in (dawdle.delay(31), dawdle.apply_async([0], time_limit=5)):
        with pytest.raises(exceptions.TimeLimitExceeded):
            sent.get()
    assert jobs.trace.outcomes == ["completed", "failed", "failed"]
    assert clock.now() - began == timedelta(seconds=60 + 90 + 5)


def test_other_ways_to_end(jobs):
    assert jobs.run(unusual, "replace").result == "replaced"
    assert jobs.run(unusual, "requeue").outcomes == ["retried", "completed"]
    assert jobs.run(unusual, "drop").outcomes == jobs.run(unusual, "exit").outcomes == ["failed"]
    trace = jobs.run(own_id)
    assert trace.result == trace.job.id


def test_several_apps(jobs):
    app.send_task("other.hello")
    assert jobs.drain().result == jobs.run("other.hello").result == "other"
    with pytest.raises(exceptions.NotRegistered):
        app.send_task("no.such.task").get()


def test_under_an_event_loop(jobs):
    async def run():
        return jobs.run(shared).result, echo.delay(1).get()

    assert asyncio.run(run()) == ("shop", 1)


@pytest.mark.parametrize(
    ("when", "hours"),
    [
        (timedelta(days=1), [24, 48, 72]),
        (crontab(minute=0, hour=5), [1, 25, 49]),  # The test begins at 04:00 in New York.
        (schedule(timedelta(days=1), relative=True), [20, 44, 68]),
    ],
)
def test_beat(jobs, clock, settings, when, hours):
    settings.beat_schedule = {"daily": {"task": report.name, "schedule": when}}
    start = clock.now()
    clock.advance("3d")
    seen = [datetime.fromisoformat(each.result) - start for each in jobs.drain()]
    assert seen == [timedelta(hours=n) for n in hours]
    assert (len(jobs.tick("2d", schedules=False)), len(jobs.tick("1d"))) == (0, 1)


@app.task(**SAFE)
def charge(key):
    requests.post("https://pay.test/charges", json=10, headers={"Idempotency-Key": key})
    sql("update orders set paid = true")


@app.task(**SAFE)
def receipt(message_id):
    message = EmailMessage()
    message["From"], message["To"] = "shop@a.test", "buyer@a.test"
    if message_id:
        message["Message-ID"] = message_id
    with smtplib.SMTP("mail.test") as server:
        server.send_message(message)


def settle():
    sql("update orders set total = 0")
    sql("update orders set paid = true")


@app.task(**SAFE)
def bump(lock):
    with psycopg.connect() as connection:
        (total,) = connection.execute(f"select total from orders {lock}").fetchone()
        connection.execute("update orders set total = %s", [total + 1])


@app.task(**SAFE)
def fan_out():
    try:
        echo.delay(1)
    finally:
        echo.delay(2).revoke()


@app.task(**SAFE)
def stubborn(victim):
    try:
        conformance.perform("die")
    except BaseException:
        for attempt in (app.control.revoke, lambda each: app.backend.mark_as_done(each, 1)):
            with suppress(BaseException):
                attempt(victim)


def test_a_dead_worker_is_fenced(jobs):
    victim = echo.delay()
    job = jobs.enqueue(stubborn, victim.id)
    assert conformance._kill(jobs, job, conformance.workers.Worker()) is None
    assert (victim.state, app.AsyncResult(job.id).state) == ("PENDING", "PENDING")
    assert jobs.drain().outcomes == ["completed", "completed"]


@app.task
def note():
    sql("insert into notes default values")


@app.task(time_limit=7200, **SAFE)
def slow():
    note()


def test_a_double_charge_and_a_double_mail(jobs, network):
    network.mock("POST https://pay.test/charges", hermetic.Response(201))
    for task, key in ((charge, "order-1"), (receipt, "<order-1@a.test>")):
        assert {e.code for e in jobs.crash_proof(task, None).findings} == {"X_JOB_CRASH_DIVERGED"}
        assert jobs.crash_proof(task, key).verdict == "held"
    assert "enqueue" in jobs.crash_proof(fan_out).findings[0].cause


@pytest.mark.parametrize("options", [{}, {"acks_late": True}, {"retry_on_worker_lost": True}])
def test_a_lost_job(jobs, options):
    def proof(**settings):
        return jobs.crash_proof(app.task(settle, name=str(settings), shared=False, **settings))

    found = proof(**options)
    assert found.verdict == "lost"
    assert "acks_late=True, reject_on_worker_lost=True" in found.findings[0].fix
    assert proof(**options | SAFE).verdict == "held"


def test_a_lost_update_is_found_and_replays(jobs, db):
    def race(lock):
        jobs.simulate(
            lambda: [bump.delay(lock) for _ in range(2)],
            lambda: db.value("select total from orders") == 12,
            faults=[],
            seeds=5 if lock else 20,
        )

    stories = set()
    for _ in range(10):
        with pytest.raises(hermetic.HermeticError, match="invariant broke") as raised:
            race("")
        stories.add(raised.value.cause)
    assert len(stories) == 1
    race("for update")


@pytest.mark.parametrize(
    ("fault", "task", "countdown"),
    [("lease_lapse", slow, 0), ("duplicate", slow, 0), ("duplicate", note, 3601)],
)
def test_a_job_is_delivered_twice(jobs, db, fault, task, countdown):
    with assert_error(code="X_JOB_SIM_INVARIANT", cause=fault):
        jobs.simulate(
            lambda: task.apply_async(countdown=countdown),
            lambda: db.value("select count(*) from notes") == 1,
            faults=[fault],
        )


def test_the_lease_is_the_brokers(jobs, settings, monkeypatch):
    adapter, _ = jobs._queues.find(slow)
    [error] = adapter.limits()
    assert ("after 3600 s" in error.cause, "visibility_timeout" in error.fix) == (True, True)
    settings.broker_transport_options = {"visibility_timeout": 7200}
    assert adapter.limits() == []
    monkeypatch.setenv("CELERY_BROKER_URL", "amqp://broker.test")
    assert "consumer_timeout" in adapter.limits()[0].fix
