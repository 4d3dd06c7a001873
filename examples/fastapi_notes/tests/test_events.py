"""Postgres delivers NOTIFY at commit, so a test inside a rolled-back transaction never hears it."""

import json

import psycopg
import pytest

from notes.database import new_session
from notes.events import NOTE_CREATED, announce_note
from notes.models import Note


@pytest.fixture
def listener(db):
    with psycopg.connect(db.url, autocommit=True) as connection:
        connection.execute(f"LISTEN {NOTE_CREATED}")
        yield connection


def heard(listener):
    return [json.loads(event.payload) for event in listener.notifies(timeout=10, stop_after=1)]


def test_a_listener_hears_of_a_new_note(listener, acme, write_note):
    note = write_note(acme)

    assert heard(listener) == [{"org_id": acme.org_id, "note_id": note["id"]}]


def test_a_rolled_back_note_is_never_announced(listener, acme, write_note):
    with new_session() as session:
        abandoned = Note(org_id=acme.org_id, title="Abandoned")
        session.add(abandoned)
        session.flush()
        announce_note(session, abandoned)
        session.rollback()
    kept = write_note(acme)

    assert [event["note_id"] for event in heard(listener)] == [kept["id"]]
