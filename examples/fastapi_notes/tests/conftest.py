import pytest
from fastapi.testclient import TestClient

from notes.accounts import open_account
from notes.main import app


@pytest.fixture(scope="session", autouse=True)
def client():
    """The app as it runs in production, started once."""
    with TestClient(app) as client:
        yield client


@pytest.fixture
def acme():
    return open_account("Acme", "owner@acme.test")


@pytest.fixture(scope="session")
def write_note(client):
    def write(account, title="Agenda", **fields):
        response = client.post("/notes", json={"title": title, **fields}, headers=account.headers)
        assert response.status_code == 201, response.text
        return response.json()

    return write
