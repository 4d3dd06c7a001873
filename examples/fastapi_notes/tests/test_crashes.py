import hermetic
import pytest

from notes.jobs import COURIER_URL, deliver_share, purge_expired_tokens, retry_stalled_jobs

pytestmark = pytest.mark.job


@pytest.fixture
def share_id(acme, write_note, db, network):
    network.mock(f"POST {COURIER_URL}", hermetic.Response(202))
    insert = "INSERT INTO shares (note_id, recipient) VALUES (%s, 'guest@else.test') RETURNING id"
    return db.value(insert, write_note(acme)["id"])


def test_a_share_is_delivered_once(jobs, share_id):
    assert jobs.crash_proof(deliver_share, share_id=share_id).verdict == "held"


def test_the_purge_survives_a_crash(jobs, acme, clock):
    clock.advance("91d")

    assert jobs.crash_proof(purge_expired_tokens, timestamp=0).verdict == "held"


def test_the_recovery_survives_a_crash(jobs, db):
    jobs.enqueue(purge_expired_tokens, timestamp=0)
    db.sql("UPDATE procrastinate_jobs SET status = 'doing'")

    assert jobs.crash_proof(retry_stalled_jobs, timestamp=0).verdict == "held"


def test_racing_workers_deliver_it_whatever_fails(jobs, share_id, db):
    jobs.simulate(
        lambda: [deliver_share.defer(share_id=share_id) for _ in range(2)],
        lambda: db.value("SELECT delivered_at IS NOT NULL FROM shares"),
        seeds=6,
    )
