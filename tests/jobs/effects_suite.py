"""What a crash proof counts as an effect. Run by test_core.py, after core_suite.py."""

import os
import secrets
from contextlib import closing, suppress
from datetime import UTC, datetime
from uuid import uuid4

import psycopg
import pytest
import redis
import requests
from core_suite import CHARGES, URL, calls, sql, vendor  # noqa: F401
from little_queue import task


@task()
def grants(how):
    """Each is right with a guard, and each would hide among what is generated."""
    kind, _, guarded = how.partition(" ")
    if guarded and sql("select paid from orders")[0]:
        return
    with psycopg.connect(URL) as connection:
        connection.execute("update orders set paid = true")
        connection.execute(GRANTS[kind])


GRANTS = {
    "extension": "update plans set ends = ends + interval '30 days' where id = 1",
    "renewal": "update plans set ends = greatest(ends, now()) + interval '1 day' where id = 1",
    "words": "update plans set seats = null, note = (left(note, 1)::int + 1) || ' at ' || now()",
    "rows": "update plans set seats = case id when 1 then seats + 1 else random() * 1e9 end",
}


@pytest.fixture
def plans(db):
    db.sql("insert into plans select n, 1, '1', now() from generate_series(1, 2) n")


@pytest.mark.parametrize("kind", GRANTS)
def test_a_difference_beside_generated_values(jobs, plans, kind):
    assert [f.meta["effect"] for f in jobs.crash_proof(grants, kind).findings] == ["update plans"]
    jobs.crash_proof(grants, f"{kind} guarded")


@task()
def touches(change):
    sql(f"update plans set {change}")


@pytest.mark.parametrize(
    "change",
    [
        "ends = now()",
        "ends = now(), note = 'done'",
        "seats = extract(epoch from now() - ends), note = 'done'",
        "ends = now() + random() * interval '9000 days'",
    ],
)
def test_a_time_that_only_a_later_attempt_moves(jobs, plans, change):
    assert not jobs.crash_proof(touches, change).findings


@task()
def rotates():
    if sql("update orders set paid = true where not paid returning 1"):
        sql("update plans set note = %s", secrets.token_hex())


def test_a_generated_value_that_is_never_written(jobs, plans):
    assert jobs.crash_proof(rotates).findings[0].meta["how"] == "missing"


@task()
def posts(how):
    body = {
        "flag": {"idempotent": True},
        "metadata": {"metadata": {"idempotency_key": "k"}},
        "changing": {"idempotency_key": "k", "reference": str(uuid4())},
        "dated": {"idempotency_key": "k", "sent": datetime.now(UTC).isoformat()},
    }
    requests.post(CHARGES, json=body[how])


def test_what_only_looks_like_a_key(jobs):
    found = [
        jobs.crash_proof(posts, how).verdict for how in ("flag", "metadata", "changing", "dated")
    ]
    assert found == ["diverged"] * 3 + ["held"]


@task()
def counts_in_redis(command, *args):
    with closing(redis.Redis.from_url(os.environ["REDIS_URL"])) as store:
        store.set("seen", str(datetime.now(UTC)))
        store.set(f"cached {uuid4()}", 1, ex=600)
        store.execute_command(command, "credit", *args)


def test_redis_keys_are_effects(jobs):
    [finding] = jobs.crash_proof(counts_in_redis, "INCR").findings
    assert "credit" in finding.cause
    assert not jobs.crash_proof(counts_in_redis, "SET", 1).findings


@task()
def insists():
    if sql("select paid from orders")[0]:
        return
    for _ in range(2):
        with suppress(psycopg.OperationalError):
            return sql("update orders set total = total - 1, paid = true")


def test_a_job_that_tries_again_by_itself(jobs):
    assert jobs.crash_proof(insists).findings[0].meta["fault"] == "answer lost"


@task()
def has_neighbours():
    sql("select pg_current_xact_id() where %s", next(calls) % 2 == 0)
    sql("update orders set paid = true")


def test_a_transaction_that_changed_no_row_of_ours_is_no_boundary(jobs):
    assert len(jobs.crash_proof(has_neighbours).points) == 2
