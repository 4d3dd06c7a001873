import pytest


def test_a_new_note_is_committed(db, acme, write_note):
    note = write_note(acme, "Agenda", tags=["work", "draft", "work"])

    # `db` has a connection of its own, so it sees only what the app has committed.
    [row] = db.sql("SELECT org_id, author_id, title FROM notes WHERE id = %s", note["id"])
    assert (row.org_id, row.author_id, row.title) == (acme.org_id, acme.user_id, "Agenda")
    assert [tag["name"] for tag in note["tags"]] == ["draft", "work"]


@pytest.mark.parametrize("title", [r"a\u0000b", r"\ud800"], ids=["nul", "lone-surrogate"])
def test_text_that_postgres_cannot_store_is_refused(client, acme, title):
    headers = {**acme.headers, "Content-Type": "application/json"}

    response = client.post("/notes", content=f'{{"title": "{title}"}}', headers=headers)

    assert response.status_code == 422


def test_the_trigger_records_each_change_of_text(client, acme, write_note):
    path = f"/notes/{write_note(acme, 'Draft')['id']}"

    for edit in ({"title": "Final"}, {"tags": ["done"]}, {"body": "Ship it."}):
        assert client.patch(path, json=edit, headers=acme.headers).status_code == 200

    revisions = client.get(f"{path}/revisions", headers=acme.headers).json()
    assert [(r["number"], r["title"], r["body"]) for r in revisions] == [
        (1, "Draft", ""),
        (2, "Final", ""),
        (3, "Final", "Ship it."),
    ]


def test_deleting_a_note_takes_its_history_along(client, db, acme, write_note):
    path = f"/notes/{write_note(acme)['id']}"

    with db.checkpoint():
        assert client.delete(path, headers=acme.headers).status_code == 204
        assert client.get(path, headers=acme.headers).status_code == 404
        assert db.value("SELECT count(*) FROM note_revisions") == 0

    assert len(client.get(f"{path}/revisions", headers=acme.headers).json()) == 1
