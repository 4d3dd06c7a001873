from pathlib import Path

import pytest
import stand_in


@pytest.fixture(scope="package")
def decoy_server():
    with stand_in.running("18") as server:
        server.sql("create database decoy")
        with server.connect("decoy") as connection:
            connection.run("create table precious as select 1 as n")
        yield server


@pytest.fixture
def decoy(decoy_server, project):
    """A developer's own database, at $DECOY and $DECOY_UNIX. No statement may reach it."""
    server = decoy_server
    project.top = 'allow = ["*"]'  # So that it is the guard that stops them, and not the seal.
    project.schema("create table notes (id serial primary key); create table precious ()")
    project.write("clients.py", Path(__file__).with_name("clients.py").read_text())
    project.environment |= {
        "DECOY": server.url("decoy"),
        "DECOY_UNIX": server.url("decoy", unix=True),
        "PSQL": server.programs.program("psql"),
    }
    server.forget()
    yield server
    reached = server.statements("decoy")
    with server.connect("decoy") as connection:
        assert connection.run("table precious") == [[1]]
    assert reached == []
