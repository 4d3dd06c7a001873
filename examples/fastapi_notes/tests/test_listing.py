"""These tests share one module-scoped set of notes. Each finds it as the fixture left it."""

import pytest

from notes.accounts import open_account


@pytest.fixture(scope="module")
def library(write_note):
    account = open_account("Library", "owner@library.test", plan="team")
    write_note(account, "Budget", tags=["finance"])
    write_note(account, "Roadmap", tags=["planning"])
    write_note(account, "Forecast", tags=["finance", "planning"])
    return account


@pytest.fixture
def listed(client, library):
    return lambda **params: client.get("/notes", params=params, headers=library.headers).json()


def titles(notes):
    return [note["title"] for note in notes]


def test_a_deleted_note_leaves_the_list(client, library, listed):
    client.delete(f"/notes/{listed()[0]['id']}", headers=library.headers)

    assert titles(listed()) == ["Roadmap", "Budget"]


def test_pages_run_newest_first(listed):
    first = listed(limit=2)

    assert titles(first) == ["Forecast", "Roadmap"]
    assert titles(listed(limit=2, before=first[-1]["id"])) == ["Budget"]


def test_a_tag_narrows_the_list(listed):
    assert titles(listed(tag="finance")) == ["Forecast", "Budget"]


def test_renaming_writes_the_note_and_one_revision(client, db, library, listed):
    client.patch(f"/notes/{listed()[0]['id']}", json={"title": "Outlook"}, headers=library.headers)

    revision, note = sorted(db.changes(), key=lambda change: change.kind)
    assert (revision.table, revision.kind) == ("note_revisions", "insert")
    assert (note.table, note.kind) == ("notes", "update")
    assert (note.before["title"], note.after["title"]) == ("Forecast", "Outlook")
