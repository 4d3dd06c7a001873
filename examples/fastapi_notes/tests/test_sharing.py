import hermetic
import pytest

from notes.accounts import open_account
from notes.jobs import COURIER_URL


@pytest.fixture
def share(client, acme, write_note):
    note = write_note(acme, body="Ten o'clock")

    def post(account=acme):
        path = f"/notes/{note['id']}/shares"
        return client.post(path, json={"recipient": "guest@else.test"}, headers=account.headers)

    return post


def test_a_shared_note_reaches_the_courier(share, jobs, network, db):
    network.mock(f"POST {COURIER_URL}", hermetic.Response(202))

    assert share().status_code == 202
    assert not network.requests

    assert jobs.drain().outcomes == ["completed"]
    [sent] = network.requests
    assert sent.json() == {"to": "guest@else.test", "title": "Agenda", "body": "Ten o'clock"}
    assert db.value("SELECT delivered_at = now() FROM shares")


def test_a_courier_that_is_down_is_tried_again(share, jobs, network):
    statuses = iter([503, 503, 202])
    network.mock(f"POST {COURIER_URL}", lambda _: hermetic.Response(next(statuses)))
    share()

    assert jobs.tick("1m").outcomes == ["retried", "retried", "completed"]


def test_a_note_deleted_in_the_meantime_is_not_sent(share, jobs, db):
    share()
    db.sql("DELETE FROM notes")

    assert jobs.drain().outcomes == ["completed"]  # the courier is not mocked, so a call would fail


def test_another_org_cannot_share_it(share, jobs):
    assert share(open_account("Globex", "owner@globex.test")).status_code == 404
    assert jobs.depth() == 0
