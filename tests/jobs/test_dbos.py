from pathlib import Path

import pytest

HERE = Path(__file__).parent
SCHEMA = """
create table orders (id int primary key, total int not null);
insert into orders values (1, 10);
create table notes (id serial primary key, body text);
"""


@pytest.fixture
def shop(project):
    project.schema(SCHEMA, top="deadline = 120\nallow_sqlite = true")
    return project


def test_an_app_that_launches_at_import(shop):
    for name in ("dbos_shop.py", "dbos_suite.py"):
        shop.write(name, (HERE / name).read_text())
    shop.pytest("dbos_suite.py", "--tb=short").expect(passed=45)


def test_an_app_that_launches_in_each_test(shop):
    shop.write(
        "test_it.py",
        """
        import os
        import hermetic, pytest
        from dbos import DBOS, AsyncSQLAlchemyDatasource
        from fastapi import FastAPI
        from contextlib import asynccontextmanager
        from fastapi.testclient import TestClient
        from sqlalchemy import create_engine, text

        CONFIG = {"name": "shop", "system_database_url": "postgresql://db.internal/shop_dbos_sys"}
        sources, tables = [], set()

        @DBOS.workflow()
        def echo(value, pause=0):
            DBOS.sleep(pause)
            return value

        async def insert():
            await sources[-1].sql_session().execute(text("insert into notes (body) values ('a')"))

        @DBOS.workflow()
        async def note():
            await sources[-1].run_tx_step_async(None, insert)

        @asynccontextmanager
        async def lifespan(app):
            DBOS(config=CONFIG)
            sources.append(await AsyncSQLAlchemyDatasource.create(os.environ["DATABASE_URL"]))
            DBOS.launch()
            yield
            await sources[-1].engine.dispose()
            DBOS.destroy()

        app = FastAPI(lifespan=lifespan)
        app.post("/")(lambda: DBOS.start_workflow(echo, 1, 60).workflow_id)

        @pytest.fixture
        def launch(db):
            db.sql("update orders set total = total + 1")
            DBOS(config=CONFIG)
            DBOS.launch()
            tables.add(db.value("select 'dbos.workflow_status'::regclass::oid"))
            assert (len(tables), db.value("select total from orders")) == (1, 11)
            assert not DBOS.list_workflows()
            yield
            DBOS.destroy()

        @pytest.mark.parametrize("turn", range(2))
        def test_with_jobs(launch, jobs, turn):
            DBOS.launch()
            assert jobs.run(echo, turn).result == turn
            jobs.run(echo, turn, 60)
            DBOS.destroy()
            DBOS(config=CONFIG).launch()
            assert jobs.tick("1m").result == turn

        def test_without(launch):
            assert DBOS.start_workflow(echo, 1).get_result() == 1

        def test_an_engine_of_its_own_elsewhere(jobs, tmp_path):
            engine = create_engine(f"sqlite:///{tmp_path}/dbos.sqlite")
            DBOS(config={"name": "shop", "system_database_engine": engine}).launch()
            with pytest.raises(hermetic.HermeticError, match="outside the test database"):
                jobs.crash_proof(echo, 1)
            DBOS.destroy()
            engine.dispose()

        def test_a_lifespan(jobs):
            with pytest.raises(hermetic.HermeticError, match="not been launched"):
                jobs.run(echo, 1)
            with TestClient(app) as client:
                client.post("/")
                assert jobs.tick("1m").result == 1
                proof = jobs.crash_proof(note)
                assert proof.verdict == "held", proof.findings
        """,
    )
    shop.pytest("--tb=short").expect(passed=5)


def test_a_seam_that_has_moved(shop):
    shop.write(
        "test_it.py",
        """
        from hermetic.patching import when_imported
        when_imported("dbos._core", lambda core: delattr(core, "invoke_step"))
        import dbos

        def test_it(jobs): pass
        """,
    )
    assert "X_JOB_LIBRARY_UNSUPPORTED" in shop.pytest().expect(errors=1).stdout
