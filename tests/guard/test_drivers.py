"""Each Python driver, in the test process."""

import sys

import pytest

CLIENTS = 11

EVERY_CLIENT = """
    import os, pytest
    from clients import ALL, refused

    @pytest.mark.parametrize("client", ALL)
    def test_client(db, client):
        assert refused(client, os.environ["DECOY"])
        assert refused(client, os.environ["DECOY_UNIX"])
        client(db.url)
        assert db.value("select count(*) from precious") == 1
"""


def test_without_hermetic_every_client_does_reach_the_decoy(project, decoy):
    script = """if True:
        import os, clients
        for client in (*clients.ALL, clients.by_psql):
            for name in ("DECOY", "DECOY_UNIX"):
                client(os.environ[name], "select 'reached'")
    """
    assert project.run([sys.executable, "-c", script]).status == 0
    assert sum("'reached'" in line for line in decoy.statements("decoy")) == 2 * (CLIENTS + 1)
    assert decoy.visits() >= 2 * (CLIENTS + 1)
    decoy.forget()


def test_every_client_is_refused_before_it_dials(project, decoy):
    project.write("test_it.py", EVERY_CLIENT)
    project.pytest().expect(passed=CLIENTS)
    assert decoy.visits() == 0


def test_a_decoy_on_the_server_that_the_run_uses(project, decoy):
    project.write("test_it.py", EVERY_CLIENT)
    project.write(
        "test_neighbours.py",
        """
        import pytest
        from clients import DRIVERS, by_psql, refused

        @pytest.mark.parametrize("name", ["decoy", "postgres", "template1"])
        def test_with_our_own_login(db, name):
            for client in (*DRIVERS, by_psql):
                assert refused(client, db.url.rpartition("/")[0] + f"/{name}")
        """,
    )
    project.pytest(TEST_DATABASE_URL=decoy.url()).expect(passed=CLIENTS + 3)
    assert decoy.statements("template1") == []


def test_the_refusal_is_the_drivers_own_kind_of_error(project, decoy):
    project.write(
        "test_it.py",
        """
        import os, pickle
        import asyncpg, hermetic, pg8000, psycopg, psycopg2, pytest
        from clients import *

        @pytest.mark.parametrize(("client", "kind", "attribute"), [
            (by_psycopg, psycopg.OperationalError, "pgconn"),
            (by_psycopg2, psycopg2.OperationalError, "pgcode"),
            (by_asyncpg, asyncpg.PostgresConnectionError, "detail"),
            (by_pg8000, pg8000.InterfaceError, "__cause__"),
            (by_pg8000_socket, pg8000.InterfaceError, "__cause__"),
        ])
        def test_kind(client, kind, attribute, monkeypatch):
            url = os.environ["DECOY"]
            monkeypatch.setattr(os, "environ", {})
            with pytest.raises(kind) as raised:
                client(url)
            monkeypatch.undo()
            assert isinstance(raised.value, hermetic.HermeticError)
            assert getattr(raised.value, attribute) is None
            assert "clients.py:" in raised.value.at
            assert pickle.loads(pickle.dumps(raised.value)).code == "X_DB_FOREIGN"
        """,
    )
    project.pytest().expect(passed=5)


def test_every_way_that_libpq_names_a_server(project, decoy):
    project.write(
        "test_it.py",
        """
        import os, pytest
        from clients import *

        theirs, ours = (pg8000_keywords(os.environ[name]) for name in ("DECOY", "DATABASE_URL"))
        THEIRS, OURS = (
            "host={host} port={port} dbname={database} user={user} password={password}".format(**at)
            for at in (theirs, ours)
        )
        FOLDER = os.path.dirname(pg8000_keywords(os.environ["DECOY_UNIX"])["unix_sock"])
        libpq = pytest.mark.parametrize("client", [by_psycopg, by_psycopg2])

        @pytest.fixture
        def services(tmp_path, monkeypatch):
            text = f"#note [ours] {OURS} [theirs] {THEIRS} [port] port={theirs['port']}"
            (tmp_path / "services").write_text(text.replace(" ", "\\n") + "\\n")
            monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))

        @pytest.mark.parametrize("client", [by_psycopg, by_psycopg2, by_asyncpg])
        def test_lists_and_services(client, services):
            one, other = (f"127.0.0.1:{at['port']}" for at in (ours, theirs))
            url = os.environ["DATABASE_URL"]
            assert refused(client, url.replace(one, f"{one},{other}"))
            assert refused(client, url.replace(one, f"{other},{one}"))
            assert refused(client, "postgresql://?service=theirs")
            client(url.replace(one, f"{one},{one}"))
            client("postgresql://?service=ours")

        @libpq
        def test_hostaddr_outranks_host(client):
            assert refused(client, f"{THEIRS} host=localhost hostaddr=127.0.0.1")
            client(f"{OURS} host={FOLDER} hostaddr=127.0.0.1")

        @libpq
        def test_a_service_outranks_the_environment(client, services, monkeypatch):
            assert refused(client, "service=port")
            assert refused(client, f"{OURS} service=defined_nowhere")
            monkeypatch.setenv("PGSERVICE", "theirs")
            assert refused(client, "")
            client(OURS)

        @pytest.mark.parametrize("client", [by_psycopg, by_psycopg2, by_asyncpg])
        def test_variables_that_a_dotenv_overrides(client, monkeypatch):
            client("postgresql://")
            for name, content in theirs.items():
                monkeypatch.setenv(f"PG{name.upper()}", str(content))
            assert refused(client, "postgresql://")

        @libpq
        def test_a_hard_coded_login_that_takes_our_port(client):
            assert refused(client, "host=localhost dbname=decoy user=dev password=dev")
        """,
    )
    project.pytest().expect(passed=12)
    assert decoy.visits() == 0


@pytest.mark.in_full
def test_what_the_shell_had_set_is_never_connected_to(project, decoy):
    project.write("services", f"[dev]\nhost=127.0.0.1\nport={decoy.port}\n")
    project.write(
        "test_it.py",
        """
        import os
        from clients import *

        def test_ours(db):
            for client in (by_psycopg, by_psycopg2, by_asyncpg, by_psql):
                client("postgresql://")
                client(os.environ["DATABASE_URL"])
            assert db.value("select count(*) from precious") == 8
        """,
    )
    project.environment |= {
        "DATABASE_URL": decoy.url("decoy"),
        "PGHOST": str(decoy.folder),
        "PGHOSTADDR": "127.0.0.1",
        "PGPORT": str(decoy.port),
        "PGDATABASE": "decoy",
        "PGUSER": "boss",
        "PGPASSWORD": decoy.password,
        "PGSERVICE": "dev",
        "PGSERVICEFILE": str(project.root / "services"),
        "PGSSLMODE": "require",
        "PGOPTIONS": "-c default_transaction_read_only=on",
    }
    project.pytest("-n", "1").expect(passed=1)
    for command in (["doctor"], ["db", "shell", "--", "-c", "table notes"], ["clean"]):
        assert project.hermetic(*command).status == 0
    assert decoy.visits() == 0


@pytest.mark.in_full
def test_a_driver_imported_before_the_guard(project, decoy):
    project.write(
        "early.py", "import asyncpg, pg8000, psycopg2\nfrom psycopg import connect as unpatched"
    )
    project.write(
        "test_it.py",
        """
        import os, early
        from clients import only_ours, refused

        def test_guarded(db):
            only_ours(os.environ["DECOY"], db.url)
            assert refused(early.unpatched, os.environ["DECOY"])
            assert refused(early.psycopg2.extensions.connection, os.environ["DECOY"])
            assert db.value("select count(*) from precious") == 4
        """,
    )
    project.pytest("-p", "early", PYTHONPATH=str(project.root)).expect(passed=1)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.in_full
def test_legitimate_use(project, decoy, external):
    project.schema(
        "create table precious ()", '[tool.hermetic.env]\nPGOPTIONS = "-c app.from_env=yes"'
    )
    project.write(
        "test_it.py",
        """
        import os
        import psycopg, psycopg2, pytest
        from clients import *

        def check(condition):
            return f"do $$ begin assert {condition}; end $$"

        @pytest.mark.parametrize("client", [by_psycopg, by_psycopg2, by_psql])
        def test_options(db, client):
            client(db.url, check("current_setting('app.from_env') = 'yes'"))
            client(db.url, check("to_tsvector('the cats') = 'cat:2'"))
            client(f"{db.url}?options=-capp.own%3Dyes", check("current_setting('app.own') = 'yes'"))

        @pytest.mark.parametrize("client", [by_psycopg, by_psycopg2])
        def test_drivers_see_nothing_of_the_token(db, client):
            usual = "current_setting('default_text_search_config') = 'pg_catalog.english'"
            client(db.url, check(usual))

        def test_localhost_and_a_connections_own_dsn(db):
            for client in DRIVERS:
                client(db.url.replace("127.0.0.1", "LocalHost"))
            with psycopg.connect(db.url) as connection:
                by_psycopg(connection.info.dsn)

        @pytest.mark.parametrize("name", ["scratch", "test_" + os.environ["PGDATABASE"]])
        def test_databases_that_the_suite_creates(db, name):
            db.sql(f"create database {name}")
            for client in DRIVERS:
                client(db.url.rpartition("/")[0] + f"/{name}", "select 1")
            db.sql(f"drop database {name}")
        """,
    )
    project.pytest(TEST_DATABASE_URL=decoy.url() if external else "").expect(passed=8)


def test_an_ordinary_role_reaches_only_databases_named_after_its_clone(project, decoy):
    project.top += '\nclock = "real"'
    project.schema("create table precious ()", 'isolation = "clone"')
    project.write(
        "test_it.py",
        """
        import os
        from clients import by_psycopg, only_ours

        def test_databases(db):
            only_ours(db.url.rpartition("/")[0] + "/devs_own", db.url)
            db.sql(f"create database {os.environ['PGDATABASE']}_extra")
            by_psycopg(f"{db.url}_extra", "select 1")
        """,
    )
    url = decoy.add_role("dev", "createdb")
    decoy.sql("create database devs_own owner dev")
    project.pytest(TEST_DATABASE_URL=url).expect(passed=1)
    assert decoy.statements("devs_own") == []
