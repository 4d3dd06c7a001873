"""Python and Postgres share one clock, which stands still until a test moves it."""

from datetime import datetime, timedelta

import httpx2
import pytest

from notes.main import app


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_a_token_expires(client, clock, acme):
    clock.advance("89d23h")
    assert client.get("/org", headers=acme.headers).status_code == 200

    clock.advance("1h")
    assert client.get("/org", headers=acme.headers).status_code == 401


def test_a_note_ages(db, clock, acme, write_note):
    note = write_note(acme)
    assert datetime.fromisoformat(note["created_at"]) == clock.now()

    clock.advance("3d")
    assert db.value("SELECT CURRENT_TIMESTAMP - created_at FROM notes") == timedelta(days=3)


@pytest.mark.anyio
async def test_both_from_an_async_test(clock, acme):
    transport = httpx2.ASGITransport(app)
    async with httpx2.AsyncClient(transport=transport, base_url="http://notes.test") as client:
        client.headers.update(acme.headers)
        note = (await client.post("/notes", json={"title": "Agenda"})).json()

        clock.advance("1w")
        note = (await client.patch(f"/notes/{note['id']}", json={"title": "Minutes"})).json()
        created, updated = (datetime.fromisoformat(note[f"{w}_at"]) for w in ("created", "updated"))
        assert updated - created == timedelta(weeks=1)

        clock.advance("83d")
        assert (await client.get("/notes")).status_code == 401
