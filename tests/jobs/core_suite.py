"""Run by test_core.py, in a project of its own."""

import asyncio
import os
import secrets
import smtplib
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from uuid import uuid4

import asyncpg
import httpx
import pg8000.dbapi
import psycopg
import psycopg2
import pytest
import redis
import requests
from little_queue import task

import hermetic
from hermetic import assert_error

URL = os.environ["DATABASE_URL"]
CHARGES = "https://pay.test/charges"
tenant = ContextVar("tenant", default=None)
local = threading.local()
opened = []


def sql(query, *params):
    if not hasattr(local, "connection") or local.connection.closed:
        opened.append(connection := psycopg.connect(URL, autocommit=True))
        local.connection = connection
    cursor = local.connection.execute(query, params)
    return cursor.fetchone() if cursor.description else None


@pytest.fixture(autouse=True)
def vendor(network):
    ids = iter(range(10**6))
    network.mock(f"{CHARGES}*", lambda _: hermetic.Response(json={"id": f"ch_{next(ids)}"}))
    yield
    while opened:
        opened.pop().close()


@task()
def echo(value=None):
    return value, tenant.get(), datetime.now(UTC)


@task(every=timedelta(days=1))
def daily():
    sql("insert into notes (body) values (current_date::text)")


@task(retries=2)
def failing():
    raise ValueError("no luck")


@task()
def for_ever():
    for_ever.send()


@pytest.fixture(scope="module")
def enqueued_by_a_wide_fixture():
    echo.send()


@pytest.fixture
def enqueued_by_a_fixture():
    echo.send()


def test_queues_start_empty_and_follow_checkpoints(
    enqueued_by_a_fixture, jobs, enqueued_by_a_wide_fixture, db
):
    assert jobs.depth() == 1
    with db.checkpoint():
        assert jobs.drain().outcomes == ["completed"]
        later = jobs.enqueue("echo", delay=60)
        assert (jobs.depth(), jobs.due(), jobs.in_flight()) == (1, [], [])
        jobs.cancel(later)
        assert jobs.depth() == 0
        with assert_error(code="X_JOB_UNKNOWN"):
            jobs.cancel(later)
    assert [job.name for job in jobs.due()] == ["echo"]
    assert (len(jobs.tick()), len(jobs.tick())) == (1, 0)


def test_time_is_walked(jobs, clock, db):
    start = clock.now()
    assert jobs.run(failing).outcomes == ["retried"]
    clock.advance("3d")
    jobs.enqueue(echo)
    trace = jobs.drain()
    assert [(e.name, e.at - start) for e in trace] == [
        *(("failing", timedelta(minutes=n)) for n in (1, 3)),
        *(("daily", timedelta(days=n)) for n in (1, 2, 3)),
        ("echo", timedelta(days=3)),
    ]
    assert db.value("select count(distinct body) from notes") == 3
    assert (len(jobs.drain()), len(jobs.tick("2d")), len(jobs.tick("2d", schedules=False))) == (
        0,
        2,
        0,
    )
    assert clock.now() - start == timedelta(days=7)


def test_errors(jobs):
    with assert_error(code="X_JOB_INCOMPLETE", cause="no luck"):
        _ = jobs.run(failing).result
    with assert_error(code="X_JOB_UNKNOWN", fix='"echo"'):
        jobs.run("ecko")
    with assert_error(code="X_JOB_STEPS_DIFFER"):
        jobs.run(echo).assert_steps("one")
    for misuse in (
        lambda: jobs.using(may_repeat={"mail": " "}),
        lambda: jobs.using(actor=1).run(echo),
        lambda: jobs.using(failing="x").crash_proof(echo),
        lambda: jobs.simulate(print),
        lambda: jobs.simulate(print, print, workers=0),
        lambda: jobs.simulate(print, print, faults=["kil"]),
    ):
        with assert_error(code="X_INVARIANT"):
            misuse()
    assert jobs.crash_proof(failing).verdict == "unproven"
    with assert_error(code="X_JOB_RUNAWAY", cause="for_ever"):
        jobs.run(for_ever)


def test_identity_and_an_async_caller(jobs):
    @hermetic.job_context
    @contextmanager
    def acting(actor, org):
        token = tenant.set(org)
        yield
        tenant.reset(token)

    async def caller():
        tenant.set("the test's")
        return jobs.run(echo, (1,)).result[:2], jobs.using(tenant="acme").run(echo).result[1]

    assert asyncio.run(caller()) == (([1], None), "acme")


@task(retries=1)
def charge(client, key):
    if sql("select paid from orders")[0]:
        return
    headers = key and {"Idempotency-Key": str(uuid4()) if key == "fresh" else key}
    answer = {"requests": requests, "httpx": httpx}[client].post(CHARGES, headers=headers)
    with local.connection.transaction():
        sql("update orders set paid = true")
        note = f"{answer.json()['id']} {secrets.token_hex()} {datetime.now(UTC)}"
        sql("insert into notes (body) values (%s)", note)


@pytest.mark.parametrize("client", ["requests", "httpx"])
@pytest.mark.parametrize(
    ("key", "verdict"), [(None, "diverged"), ("fresh", "diverged"), ("order-1", "held")]
)
def test_a_double_charge(jobs, db, network, client, key, verdict):
    if client == "httpx":
        network.mock(CHARGES, hermetic.Response(json={"id": "ch"}))
    proof = jobs.crash_proof(charge, client, key)
    assert proof.verdict == verdict, proof.findings
    assert [point.kind for point in proof.points] == ["request", "commit", "acknowledgement"]
    assert (db.changes(), network.requests, jobs.depth()) == ([], [], 0)
    for finding in proof.findings:
        assert (finding.meta["effect"], finding.meta["boundary"]) == (
            "request POST pay.test",
            "request",
        )
        assert "Idempotency-Key" in finding.fix
        assert finding.at.endswith(f":{charge.body.__code__.co_firstlineno + 5}")
        assert [run.verdict for run in proof.runs] == ["diverged"] * 2 + ["held"] * 4
        excused = jobs.using(may_repeat={"POST pay.test": "refunded nightly"})
        assert excused.crash_proof(charge, client, key).verdict == "held"


@task()
def greet(how):
    message = EmailMessage()
    message["To"], message["From"], message["Subject"] = "a@b.test", "c@d.test", "Hello"
    if how == "identified":
        message["Message-ID"] = "<order-1@d.test>"
    if how == "marked first" and not sql(
        "update orders set paid = true where not paid returning 1"
    ):
        return
    with closing(smtplib.SMTP("mail.test")) as server:
        server.send_message(message)


def test_mail(jobs):
    found = {how: jobs.crash_proof(greet, how) for how in ("plain", "identified", "marked first")}
    assert [[f.meta["how"] for f in p.findings] for p in found.values()] == [
        ["repeated"],
        [],
        ["missing"],
    ]
    lenient = jobs.using(may_lose={"mail": "only a greeting"})
    assert lenient.crash_proof(greet, "marked first").verdict == "held"


@task()
def debit(driver, guarded):
    query = "update orders set total = total - 1, paid = true" + " where not paid" * guarded

    async def with_asyncpg():
        connection = await asyncpg.connect(URL)
        try:
            async with connection.transaction():
                await connection.execute(query)
        finally:
            await connection.close()

    async def with_psycopg():
        async with await psycopg.AsyncConnection.connect(URL) as connection:
            await connection.execute(query)

    if driver.startswith("async"):
        return asyncio.run(with_asyncpg() if driver == "asyncpg" else with_psycopg())
    if driver == "a pool":
        with ThreadPoolExecutor() as pool:
            return pool.submit(sql, query).result()
    given = {
        key: os.environ[f"PG{key.upper()}"] for key in ("user", "password", "host", "database")
    }
    connect = {"psycopg2": psycopg2, "pg8000": pg8000.dbapi}[driver].connect
    with closing(connect(**given, port=int(os.environ["PGPORT"]))) as connection:
        connection.cursor().execute(query)
        return connection.commit()


@pytest.mark.parametrize("driver", ["asyncpg", "async psycopg", "psycopg2", "pg8000", "a pool"])
def test_each_driver_has_a_boundary_at_its_commit(jobs, driver):
    proof = jobs.crash_proof(debit, driver, False)
    assert (proof.verdict, proof.findings[0].meta["boundary"]) == ("diverged", "commit")
    assert len(proof.points) == 2
    assert jobs.crash_proof(debit, driver, True).verdict == "held"


@task()
def tidy(lock):
    store = redis.Redis.from_url(os.environ["REDIS_URL"])
    with closing(store), psycopg.connect(URL, autocommit=True) as own:
        if lock == "redis" and not store.set("lock", 1, nx=True):
            return
        try:
            sql("update orders set paid = true")
        finally:
            own.execute("insert into notes (body) values ('done') on conflict do nothing")
            store.delete("lock")


@task()
def cleans_up():
    try:
        sql("update orders set paid = true")
    finally:
        requests.post(CHARGES)
        sql("insert into notes (body) values ('x') on conflict do nothing")


def test_a_dead_worker_is_fenced(jobs):
    assert jobs.crash_proof(tidy, None).verdict == "held"
    assert [f.meta["how"] for f in jobs.crash_proof(tidy, "redis").findings][:2] == [
        "different",
        "missing",
    ]
    proof = jobs.crash_proof(cleans_up)
    assert (proof.verdict, proof.runs[0].verdict) == ("diverged", "held")


@task()
def exclusive():
    opened.append(connection := psycopg.connect(URL, autocommit=True))
    if connection.execute("select pg_try_advisory_lock(1)").fetchone()[0]:
        connection.execute("update orders set paid = true")
        connection.execute("update orders set total = 0")
        connection.execute("select pg_advisory_unlock(1)")


@task(redelivered=False)
def fragile():
    echo.send()


@task()
def fans_out():
    echo.send()


def test_locks_die_with_the_worker_and_a_job_may_be_lost(jobs):
    assert jobs.crash_proof(exclusive).verdict == "held"
    proof = jobs.crash_proof(fragile)
    assert (proof.verdict, proof.findings[0].fix) == ("lost", "set redelivered=True")
    assert jobs.crash_proof(fans_out).findings[0].meta["effect"] == "enqueue echo"


@task()
def loops(count):
    for n in range(count):
        sql("insert into notes (body) values (%s) on conflict do nothing", str(n))


@task()
def sprawls():
    line = "sql('update orders set total = total')\n"
    exec(compile(line * 33, __file__, "exec"))


def test_loops_collapse_and_too_many_points_never_pass(jobs):
    few, many = jobs.crash_proof(loops, 3), jobs.crash_proof(loops, 300)
    assert (few.verdict, many.verdict, len(few.runs)) == ("held", "held", len(many.runs))
    proof = jobs.crash_proof(sprawls)
    assert (proof.verdict, proof.findings[0].code) == ("unproven", "X_JOB_CRASH_UNBOUNDED")


once = []


@task()
def remembers():
    if not once:
        once.append(sql("update orders set paid = true"))


def test_a_job_that_takes_another_path_is_unproven(jobs):
    assert jobs.crash_proof(remembers).verdict == "unproven"


@task(retries=3)
def add(name, lock):
    sql("select")
    with local.connection.transaction():
        if sql("insert into notes (body) values (%s) on conflict do nothing returning 1", name):
            [total] = sql(f"select total from orders {lock}")
            sql("update orders set total = %s", total + 1)


def race(jobs, db, lock, **options):
    return jobs.simulate(
        lambda: [jobs.enqueue(add, name, lock) for name in "abc"],
        lambda: db.value("select total from orders") == 13,
        **options,
    )


def test_a_lost_update_is_found_and_its_repair_holds(jobs, db):
    with pytest.raises(hermetic.HermeticError, match="hermetic test --seed") as found:
        race(jobs, db, "")
    assert found.value.code == "X_JOB_SIM_INVARIANT"
    with assert_error(cause=found.value.cause):
        race(jobs, db, "", start=found.value.meta["seed"], seeds=1)
    assert [run.seed for run in race(jobs, db, "for update", start=90, seeds=2)] == [90, 91]
    with assert_error(cause="no seed"):
        race(jobs, db, "", start="7")
    runs = race(jobs, db, "for update")
    faults = {fault.partition(":")[0] for run in runs for fault in run.faults}
    assert faults >= {"kill", "duplicate", "clock_jump"}
    assert len({tuple(run.turns) for run in runs}) > 15
    assert db.changes() == []


calls = iter(range(100))


@task()
def erratic():
    for _ in range(next(calls)):
        sql("select")


def test_a_seed_that_runs_in_two_ways(jobs):
    with assert_error(code="X_INVARIANT", cause="no job"):
        jobs.simulate(invariant=lambda: None)
    with assert_error(code="X_JOB_SIM_INVARIANT", cause="seed 1: KeyError"):
        jobs.simulate(echo.send, lambda: {}["row"])
    jobs.enqueue(erratic)
    with assert_error(code="X_JOB_SIM_NONDETERMINISTIC"):
        jobs.simulate(invariant=lambda: None)


released = threading.Event()


@task()
def waits_in_the_process():
    released.wait()


def test_a_worker_that_waits_outside_postgres(jobs, monkeypatch):
    monkeypatch.setattr("hermetic.jobs.baton._PATIENCE", 0.2)
    with assert_error(code="X_JOB_SIM_STUCK"):
        jobs.simulate(waits_in_the_process.send, lambda: None)
    released.set()
    for thread in threading.enumerate():
        if thread.name.startswith("worker "):
            thread.join()
