"""Run by test_procrastinate.py, in a project of its own."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import procrastinate
import psycopg
import pytest
import sqlalchemy
from procrastinate import exceptions, testing
from procrastinate.contrib.psycopg2 import Psycopg2Connector
from procrastinate.contrib.sqlalchemy import SQLAlchemyPsycopg2Connector
from procrastinate_tasks import (
    CHARGES,
    URL,
    add,
    app,
    chain,
    charge,
    note,
    retry_stalled_jobs,
    sql,
    two_writes,
    welcome,
)

import hermetic
from hermetic import assert_error
from hermetic.conformance import queues


@pytest.fixture(autouse=True)
def as_declared(network, monkeypatch):
    network.mock(f"POST {CHARGES}", hermetic.Response(201))
    monkeypatch.setattr(app, "tasks", dict(app.tasks))
    monkeypatch.setattr(app.periodic_registry, "periodic_tasks", {})


def every(cron, body):
    return app.periodic(cron=cron)(app.task(name=body.__name__)(body))


@pytest.fixture
def recovery():
    return every("* * * * *", retry_stalled_jobs)


@app.task
def echo(value=None):
    return value


@app.task
async def echo_async(value=None):
    await asyncio.sleep(0)
    return value, asyncio.get_running_loop()


@app.task
def probe(action, value=None):
    return queues.perform(action, value)


def delay(seconds, action):
    probe.configure(schedule_in={"seconds": seconds}).defer(action=action)


def once(key, value):
    with suppress(exceptions.AlreadyEnqueued):
        probe.configure(queueing_lock=key).defer(action="echo", value=value)


TestKeys = queues.keyed.against(locked=lambda: once)
TestConformance = queues.suite.against(
    plain=lambda: queues.Subject(probe, delay, redelivers=False, positional=False),
    recovered=lambda recovery: queues.Subject(probe, delay, positional=False),
)


@pytest.fixture(scope="module")
def left_by_a_wide_fixture():
    with app.open():
        echo.defer()


def test_running_and_checkpoints(left_by_a_wide_fixture, jobs, db):
    assert jobs.depth() == 0
    assert jobs.run(echo, value=(1, 2)).result == [1, 2]
    assert jobs.run(echo_async).result[1] is jobs.run(echo_async.name).result[1]
    echo.configure(queue="slow", schedule_in={"hours": 1}).defer(value=1)
    [job] = jobs.queued()
    assert (job.kwargs, job.queue, jobs.due()) == ({"value": 1}, "slow", [])
    with db.checkpoint():
        assert jobs.tick("1h").outcomes == ["completed"]
    jobs.cancel(job)
    assert (jobs.depth(), jobs.in_flight()) == (0, [])
    with assert_error(code="X_INVARIANT", cause="only by name"):
        jobs.run(echo, 1)
    app.configure_task("unknown").defer()
    assert isinstance(jobs.drain().last.error, exceptions.TaskNotFound)
    with pytest.raises(pytest.fail.Exception):
        jobs.run(app.task(name="fails")(lambda: pytest.fail("seen by the test")))


def test_from_a_running_loop_with_the_app_open(jobs):
    async def test():
        async with app.open_async():
            await echo.defer_async(value=1)
            assert jobs.drain().last.result == 1
            assert jobs.run(echo_async, value=2).result[0] == 2

    asyncio.run(test())


def test_other_tests_meet_the_library_as_it_is():
    with pytest.raises(exceptions.AppNotOpen):
        echo.defer()
    with app.replace_connector(memory := testing.InMemoryConnector()):
        echo.defer()
        app.run_worker(wait=False, install_signal_handlers=False)
    assert [job["status"] for job in memory.jobs.values()] == ["succeeded"]


async def conninfo():
    return URL


@pytest.mark.parametrize(
    "make",
    [
        partial(procrastinate.SyncPsycopgConnector, conninfo=URL),
        partial(procrastinate.PsycopgConnector, conninfo=conninfo),
        partial(Psycopg2Connector, dsn=URL),
        partial(SQLAlchemyPsycopg2Connector, dsn=URL),
    ],
)
def test_each_connector_keeps_its_serializer(jobs, make):
    with app.replace_connector(make(json_dumps=partial(json.dumps, default=repr))):
        assert jobs.run(echo, value={1}).result == "{1}"
        assert jobs.run(echo_async, value=1).result[0] == 1


def test_an_in_memory_connector_is_off_and_a_sync_one_stays_sync(jobs):
    with app.replace_connector(memory := testing.InMemoryConnector()):
        assert (jobs.run(echo, value=1).result, memory.jobs) == (1, {})
    refusal = pytest.raises(exceptions.SyncConnectorConfigurationError)
    with app.replace_connector(procrastinate.SyncPsycopgConnector()), refusal:
        asyncio.run(echo.defer_async())


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"options": "-c search_path=none"}, "no table"),
        ({"dbname": "postgres"}, "none of those"),
        ({"dbname": "absent"}, "cannot be reached"),
    ],
)
def test_an_app_with_no_queue_of_ours(jobs, keywords, cause):
    connector = procrastinate.PsycopgConnector(kwargs=keywords)
    with app.replace_connector(connector), assert_error(code="X_CONFIG_INVALID", cause=cause):
        jobs.run(echo)


def test_a_rolled_back_enqueue_is_gone(jobs):
    with psycopg.connect(URL) as connection:
        for end in (connection.rollback, connection.commit):
            echo.configure(connection=connection).defer(value=end.__name__)
            assert jobs.depth() == 0
            end()
    engine = sqlalchemy.create_engine("postgresql+psycopg2://", poolclass=sqlalchemy.NullPool)
    with app.replace_connector(SQLAlchemyPsycopg2Connector()), app.open(engine):
        with engine.connect() as connection:
            echo.configure(connection=connection).defer(value="never committed")
        assert [each.result for each in jobs.drain()] == ["commit"]


def test_priorities_and_locks(jobs):
    echo.configure(lock="a", schedule_in={"minutes": 1}).defer(value="first of a")
    echo.configure(lock="a").defer(value="second of a")
    echo.configure(queueing_lock="b").defer(value="plain")
    echo.configure(priority=5).defer(value="urgent")
    with pytest.raises(exceptions.AlreadyEnqueued):
        echo.configure(queueing_lock="b").defer()
    assert [e.result for e in jobs.tick("1m")] == ["urgent", "plain", "first of a", "second of a"]


def test_a_retry_that_meets_its_queueing_lock_stays_in_flight(jobs):
    @app.task(name="twin", retry=1, queueing_lock="twin")
    def twin():
        twin.configure(schedule_in={"days": 1}).defer()
        raise ValueError

    assert isinstance(jobs.run(twin).last.error, exceptions.UniqueViolation)
    assert (len(jobs.in_flight()), jobs.depth()) == (1, 1)


def test_retries_and_schedules_follow_the_clock(jobs, clock):
    @app.task(name="flaky", retry=procrastinate.RetryStrategy(max_attempts=2, exponential_wait=5))
    def flaky():
        raise ValueError

    def daily(timestamp):
        return datetime.now(UTC) - datetime.fromtimestamp(timestamp, UTC)

    every("30 3 * * *", daily)
    start = clock.now()
    assert jobs.run(flaky).outcomes == ["retried"]
    clock.advance("3d")
    jobs.enqueue(echo)
    trace = list(jobs.drain())
    assert [(e.outcome, (e.at - start).seconds) for e in trace[:2]] == [
        ("retried", 5),
        ("failed", 30),
    ]
    assert [(e.name, e.result) for e in trace[2:]] == [("daily", timedelta())] * 3 + [
        (echo.name, None)
    ]


def test_aborting(jobs):
    @app.task(name="asks", pass_context=True)
    def asks(context):
        assert not context.should_abort()
        jobs.cancel(jobs.in_flight()[0])
        if context.should_abort():
            raise exceptions.JobAborted

    @app.task(name="waits", pass_context=True)
    async def waits(context):
        await app.job_manager.cancel_job_by_id_async(context.job.id, abort=True)
        await asyncio.Event().wait()

    assert jobs.run(asks).outcomes == jobs.run(waits).outcomes == ["cancelled"]
    assert sql("select array_agg(distinct status::text) from procrastinate_jobs") == ["aborted"]


def test_middleware_and_worker_defaults(jobs, monkeypatch):
    async def outer(call_next, context, worker):
        return [context.additional_context, await call_next()]

    defaults = {
        "worker_middleware": [outer],
        "task_middleware": [lambda call_next, context, worker: call_next() + 1],
        "additional_context": {"a": 1},
        "delete_jobs": "always",
    }
    monkeypatch.setattr(app, "worker_defaults", defaults)
    assert jobs.run(echo, value=1).result == [{"a": 1}, 2]
    assert sql("select count(*) from procrastinate_jobs") == 0


def test_a_second_app_shares_the_table(jobs):
    other = procrastinate.App(connector=testing.InMemoryConnector())
    jobs.enqueue(echo, value=1)
    assert [e.result for e in jobs.run(other.task(name="other")(lambda: 2))] == [1, 2]


def test_stuck_until_the_fix_is_pasted(jobs):
    ran = []
    every("* * * * *", lambda timestamp: ran.append(note("unrelated")))
    proof = jobs.crash_proof(charge, key="1")
    assert proof.verdict == "stuck"
    exec(proof.findings[0].fix.partition("\n")[2], {"app": app, "__name__": __name__})
    assert (jobs.crash_proof(charge, key="1").verdict, ran) == ("held", [])


@pytest.mark.parametrize(
    ("task", "planted", "repaired", "effect"),
    [
        (charge, {}, {"key": "1"}, "request POST pay.test"),
        (welcome, {}, {"message_id": "<1@shop.test>"}, "mail"),
        (chain, {"once": False}, {"once": True}, f"enqueue {add.name}"),
    ],
)
def test_repeats_are_found(jobs, recovery, task, planted, repaired, effect):
    jobs.enqueue(echo)
    proof = jobs.crash_proof(task, **planted)
    assert (proof.verdict, proof.findings[0].meta["effect"]) == ("diverged", effect)
    assert jobs.crash_proof(task, **repaired).verdict == "held"


class Janitor:
    async def sweep(self):
        note("a recovery's own effects are not the job's")
        for job in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=7200):
            await app.job_manager.retry_job(job)


janitor = Janitor()


@app.task
async def sweep():
    await janitor.sweep()


def patient_and_indirect(timestamp):
    sweep.defer()


def by_sql(timestamp):
    sql("update procrastinate_jobs set status = 'todo' where task_name ~ 'charge'")


async def giving_up(timestamp):
    for job in await app.job_manager.get_stalled_jobs():
        await app.job_manager.finish_job(job, procrastinate.jobs.Status.FAILED, delete_job=False)


async def of_another_queue(timestamp):
    await app.job_manager.get_stalled_jobs(queue="other")
    raise ValueError("broken")


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (patient_and_indirect, "held"),
        (by_sql, "held"),
        (giving_up, "lost"),
        (of_another_queue, "stuck"),
    ],
)
def test_the_apps_own_recovery_decides(jobs, body, verdict):
    every("*/10 * * * *", body)
    assert jobs.crash_proof(charge, key="1").verdict == verdict


@pytest.mark.parametrize(("once", "recovers"), [(True, False), (False, True), (True, True)])
def test_verdicts_match_a_worker_killed_with_sigkill(jobs, db, clock, once, recovers):
    if recovers:
        every("*/10 * * * *", retry_stalled_jobs)
    verdict = jobs.crash_proof(two_writes, once=once).verdict

    def work(**variables):
        command = [sys.executable, "-m", "procrastinate", "-a", "procrastinate_tasks.app"]
        command += ["worker", "--one-shot"]
        variables = os.environ | variables | {"PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.run(command, env=variables, check=False).returncode

    job = jobs.enqueue(two_writes, once=once)
    assert work(DIE_AFTER="a") == -signal.SIGKILL
    clock.advance("10m")
    if recovers:
        asyncio.run(retry_stalled_jobs(0))
    assert work() == 0
    status = db.value("select status::text from procrastinate_jobs where id = %s", int(job.id))
    written = db.value("select string_agg(body, '' order by id) from notes")
    seen = {("doing", "a"): "stuck", ("succeeded", "aab"): "diverged", ("succeeded", "ab"): "held"}
    assert verdict == seen[status, written]
    assert verdict == (["diverged", "held"][once] if recovers else "stuck")


def race(jobs, db, task=add, faults=(), **kwargs):
    return jobs.simulate(
        lambda: [task.defer(**kwargs) for _ in range(2)],
        lambda: db.value("select total from orders") == 12,
        faults=faults,
        seeds=20,
    )


def test_a_lost_update_is_found_and_replays(jobs, db):
    found = []
    for _ in range(10):
        with pytest.raises(hermetic.HermeticError, match="X_JOB_SIM_INVARIANT") as caught:
            race(jobs, db)
        found.append(caught.value.meta)
    assert found == found[:1] * 10
    race(jobs, db, lock="for update")
    race(jobs, db, add.configure(lock="order 1"))


def test_faults_in_a_simulation(jobs, db, recovery):
    with assert_error(code="X_JOB_SIM_INVARIANT", cause="delivered again"):
        race(jobs, db, faults=["lease_lapse"], lock="for update")
    runs = jobs.simulate(
        lambda: [charge.defer(key="1") for _ in range(2)],
        lambda: db.value("select paid from orders") and not jobs.in_flight(),
        seeds=12,
    )
    assert any(fault.startswith("kill") for run in runs for fault in run.faults)
