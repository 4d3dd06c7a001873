import pytest

from notes.accounts import open_account


@pytest.fixture(scope="module")
def foreign_note(write_note):
    return write_note(open_account("Other", "owner@other.test"), "Private", tags=["work", "legal"])


def test_another_orgs_note_is_out_of_reach(client, db, acme, foreign_note):
    path = f"/notes/{foreign_note['id']}"

    responses = [
        client.get(path, headers=acme.headers),
        client.get(f"{path}/revisions", headers=acme.headers),
        client.patch(path, json={"title": "Mine"}, headers=acme.headers),
        client.delete(path, headers=acme.headers),
    ]

    assert [response.status_code for response in responses] == [404] * 4
    assert [change for change in db.changes() if change.table == "notes"] == []


def test_lists_hold_only_the_callers_rows(client, acme, foreign_note, write_note):
    note = write_note(acme, tags=["work"])

    assert client.get("/notes", headers=acme.headers).json() == [note]
    assert client.get("/notes?tag=work", headers=acme.headers).json() == [note]
    assert client.get("/tags", headers=acme.headers).json() == note["tags"]
    assert note["tags"][0] not in foreign_note["tags"]
