"""The forms of TEST_DATABASE_URL, and servers that cannot serve."""

import socket
import threading
from contextlib import suppress
from urllib.parse import quote

import pytest
from stand_in import HOST, SUPERUSER

from hermetic import HermeticError
from hermetic.postgres import external
from hermetic.postgres.address import Address

EVERY_CLIENT = """
    import asyncio, os, subprocess
    import asyncpg, psycopg, psycopg2, sqlalchemy

    def test_clients(db):
        for url in (os.environ["DATABASE_URL"], os.environ["BUILT"]):
            psycopg.connect(url).close()
            psycopg2.connect(url).close()
            subprocess.run(["psql", "-X", "-c", "table notes", url], check=True)

            async def main():
                await (await asyncpg.connect(url)).close()

            asyncio.run(main())
        sqlalchemy.create_engine(db.url, poolclass=sqlalchemy.NullPool).connect().close()
        psycopg.connect().close()
"""
BUILT = """
    [tool.hermetic.env]
    BUILT = "postgresql://{db.user}:{db.password}@{db.host}:{db.port}/{db.name}"
"""
REAL = 'clock = "real"'
AWKWARD = "p@ss/w:rd +%?#'é"


def test_a_unix_socket_and_a_driver_suffix(project, server):
    project.schema("create table notes ()", BUILT)
    project.write("test_notes.py", EVERY_CLIENT.replace('"psql"', repr(psql(server))))
    url = server.url(unix=True).replace("postgresql:", "postgresql+asyncpg:").replace("&", "/&")
    run = project.pytest(TEST_DATABASE_URL=url).expect(passed=1)
    assert f"at {server.folder}:{server.port} " in run.stdout
    assert f"host={HOST}" not in server.log()


def test_an_encoded_password_reaches_every_client_and_is_never_printed(project, server):
    project.schema(
        "create table notes ()", 'isolation = "clone"\n' + BUILT.replace("    ", ""), top=REAL
    )
    project.write("test_notes.py", EVERY_CLIENT.replace('"psql"', repr(psql(server))))
    project.write(
        "test_prints.py",
        """
        import os, psycopg

        def test_fails(db):
            print(dict(os.environ))
            psycopg.connect(db.url, options="-c no_such_setting=1")
        """,
    )
    url = server.add_role("dev", "createdb", AWKWARD)
    run = project.pytest(TEST_DATABASE_URL=url).expect(passed=1, failed=1)
    assert "p@ss" not in run.output
    assert "p%40ss" not in run.output


def psql(server):
    return server.programs.program("psql")


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("postgres://u:p@Db.test:1/d", ("db.test", 1, "d", "u", "p")),
        (" postgresql+psycopg://u@[::1]:1\n", ("::1", 1, "postgres", "u", "")),
        ("postgresql://u@%2FRun%2FPg:1/d", ("/Run/Pg", 1, "d", "u", "")),
        ("postgresql:///d?host=/a+b/&port=1&user=u@x&password=p+q", ("/a+b", 1, "d", "u@x", "p+q")),
        (f"postgresql://u:{quote(AWKWARD, safe='')}@h:1/d%40", ("h", 1, "d@", "u", AWKWARD)),
    ],
)
def test_url_forms(url, parts):
    address = external.parse(url)
    assert (address.host, address.port, address.name, address.user, address.password) == parts
    assert Address.parse(address.url) == address


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:hush@h/d",
        "host=h password=hush",
        "postgresql://u:hush/hush@h/d",
        "postgresql://u:12/hush@h/d",
        "postgresql://u:12?hush@h/d",
        "postgresql://u:12#hush@h/d",
        "postgresql://u:a@hush/b@h/d",
        "postgresql://u:hush%00@h/d",
        "postgresql://u:hush@h:0/d",
        "postgresql://u:hush@h/d?port=70000",
        "postgresql://u:hush@[::1/d",
        "postgresql://u:hush@a..b/d",
        "postgresql://u:hush@a,b/d",
        "postgresql://u:hush@/d?service=s",
        "postgresql://u:hush@/d?hostaddr=h",
        "postgresql://u:hush@h/d?sslmode=yes",
    ],
)
def test_bad_urls(url):
    with pytest.raises(HermeticError, match="X_CONFIG_INVALID") as raised:
        external.parse(url)
    assert "hush" not in str(raised.value)


def test_a_nameless_system_user_matters_only_if_the_url_has_none(monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: {}["uid not found"])
    assert external.parse("postgresql://u@h/d").user == "u"
    with pytest.raises(HermeticError, match="names no user"):
        external.parse("postgresql://h/d")


def test_a_bad_url_is_bad_configuration(project, server):
    run = project.hermetic("doctor", TEST_DATABASE_URL=server.url().replace("postgresql", "mysql"))
    assert run.refused("X_CONFIG_INVALID").status == 2
    assert server.password not in run.output


@pytest.mark.parametrize("login", [f"{SUPERUSER}:hush", SUPERUSER])
def test_a_wrong_or_missing_password(project, server, login):
    run = project.pytest(TEST_DATABASE_URL=f"postgresql://{login}@{HOST}:{server.port}/postgres")
    assert "password" in run.refused("X_TEST_DB_UNAVAILABLE").output
    assert "hush" not in run.output


def test_tls_that_the_server_lacks(project, server):
    run = project.hermetic("doctor", TEST_DATABASE_URL=server.url() + "?sslmode=require")
    assert "SSL" in run.refused("X_TEST_DB_UNAVAILABLE").output


def test_an_unreachable_server(project, server):
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        place = f"{HOST}:{closed.getsockname()[1]}"
        for command in ("test", "clean"):
            run = project.hermetic(command, TEST_DATABASE_URL=f"postgresql://u:hush@{place}/d")
            assert place in run.refused("X_TEST_DB_UNAVAILABLE").output
            assert "hush" not in run.output


@pytest.mark.parametrize("greeting", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"NJ\0\0\0\5x", b"\xff"])
def test_a_server_that_is_not_postgres(project, server, greeting):
    def answer():
        with listener.accept()[0] as client, suppress(ConnectionError):
            client.sendall(greeting)
            client.shutdown(socket.SHUT_WR)
            while client.recv(1024):
                pass

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        url = f"postgresql://u:hush@{HOST}:{listener.getsockname()[1]}/d"
        project.hermetic("doctor", TEST_DATABASE_URL=url).refused("X_TEST_DB_UNAVAILABLE")


def test_a_server_that_admits_only_known_roles(project, server):
    def refused():
        with server.authenticating(f"host all {SUPERUSER} {HOST}/32 scram-sha-256\n"):
            return project.hermetic("doctor").refused("X_TEST_DB_UNAVAILABLE").output

    assert "let all roles reach" in refused()
    assert project.hermetic("doctor").status == 0
    assert "let all roles reach" in refused()


def test_another_major_than_the_configured_one(project, server):
    project.schema("", postgres="14")
    assert "needs 14" in project.pytest().refused("X_CONFIG_INVALID").output


def test_too_many_workers_are_refused_before_any_starts(project, server):
    output = project.pytest("-n", "12").refused("X_DB_CONNECTION_LIMIT").output
    assert "12 workers need at least 60 connections" in output
    assert "pytest -n " in output
    assert server.databases("hermetic_test_") == []


def test_a_role_with_a_low_connection_limit(project, server):
    project.schema("create table notes (id serial)", 'isolation = "clone"', top=REAL)
    url = server.add_role("dev", "createdb connection limit 2")
    run = project.pytest(TEST_DATABASE_URL=url).refused("X_DB_CONNECTION_LIMIT")
    assert 'fix: ALTER ROLE "dev" CONNECTION LIMIT -1' in run.output
    server.sql("alter role dev connection limit -1")
    project.pytest(TEST_DATABASE_URL=url).expect(passed=2)
