"""Each note travels from a commit through NOTIFY and a query in a thread to the socket."""

import hermetic
import pytest

from notes.accounts import open_account


@pytest.fixture
def feed(subscribe, db, acme, write_note):
    write_note(acme, "Old")
    [owner] = db.sql("select * from users where id = %s", acme.user_id)
    return subscribe.as_(owner).websocket("/notes/live", resume=lambda cursor: {"after": cursor})


def titles(rows):
    return [row.title for row in rows]


def test_a_new_note_follows_the_snapshot(feed, acme, write_note):
    note = write_note(acme, "New")

    assert titles(feed.rows()) == ["Old", "New"]
    assert [(patch.kind, patch.row) for patch in feed.patches()] == [("insert", note)]


@pytest.mark.live
def test_another_orgs_note_is_never_delivered(feed, write_note):
    write_note(open_account("Globex", "owner@globex.test"), "Secret")

    assert feed.patches() == []


@pytest.mark.live
def test_a_cut_link_resumes_with_what_was_missed(feed, network, acme, write_note):
    network.drop()
    write_note(acme, "Missed")
    assert titles(feed.rows()) == ["Old"]

    network.online()
    assert titles(feed.rows()) == ["Old", "Missed"]
    assert len(feed.snapshots()) == 1


def test_a_stranger_is_refused(subscribe):
    with pytest.raises(hermetic.HermeticError, match="X_LIVE_REFUSED") as refusal:
        subscribe.websocket("/notes/live")

    assert refusal.value.meta["close_code"] == 1008
