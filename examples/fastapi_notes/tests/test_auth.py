def test_a_request_without_a_token_is_refused(client):
    response = client.get("/notes")

    assert response.status_code == 401
    assert response.headers["WWW-Authenticate"] == "Bearer"


def test_a_token_works_until_it_is_deleted(client, db, acme):
    assert client.get("/org", headers=acme.headers).json()["name"] == "Acme"

    db.sql("DELETE FROM api_tokens WHERE user_id = %s", acme.user_id)

    assert client.get("/org", headers=acme.headers).status_code == 401


def test_the_token_itself_is_stored_nowhere(db, acme):
    changes = db.changes()

    assert {change.table for change in changes} == {"orgs", "users", "api_tokens"}
    assert not any(acme.token in str(value) for c in changes for value in c.after.values())
