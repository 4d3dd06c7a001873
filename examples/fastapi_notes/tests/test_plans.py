"""A migration seeds the plans. Tests edit them freely, and the next test has them back."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg


def post_note(client, account):
    return client.post("/notes", json={"title": "One more"}, headers=account.headers)


def wait_until_blocked(db, connections):
    query = """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND cardinality(pg_blocking_pids(pid)) > 0
    """
    deadline = time.monotonic() + 10
    while db.value(query) < connections:
        assert time.monotonic() < deadline, "the requests never waited for the lock"
        db.sql("SELECT pg_sleep(0.005)")  # time.sleep would move the clock, by chance amounts.


def test_a_full_plan_refuses_notes_until_the_org_upgrades(client, db, acme, write_note):
    db.sql("UPDATE plans SET note_limit = 1 WHERE code = 'free'")
    write_note(acme)
    assert post_note(client, acme).status_code == 402

    db.sql("UPDATE orgs SET plan_code = 'enterprise' WHERE id = %s", acme.org_id)

    assert post_note(client, acme).status_code == 201


def test_plans_are_as_the_migration_seeded_them(db):
    limits = {plan.code: plan.note_limit for plan in db.sql("SELECT code, note_limit FROM plans")}

    assert limits == {"free": 5, "team": 1000, "enterprise": None}


def test_one_of_two_racing_requests_gets_the_last_note(client, db, acme, write_note):
    for _ in range(4):
        write_note(acme)

    # Holding the org's row until both requests wait for it makes them overlap on every run.
    with ThreadPoolExecutor(2) as pool, psycopg.connect(db.url) as holder:
        holder.execute("SELECT FROM orgs WHERE id = %s FOR UPDATE", [acme.org_id])
        racers = [pool.submit(post_note, client, acme) for _ in range(2)]
        wait_until_blocked(db, connections=2)

    assert sorted(racer.result().status_code for racer in racers) == [201, 402]
    assert client.get("/org", headers=acme.headers).json()["note_count"] == 5
