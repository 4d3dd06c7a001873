"""SQLAlchemy and what is built on it."""

import pytest

MODELS = """
    import os
    from sqlalchemy import ForeignKey, create_engine
    from sqlalchemy.ext.asyncio import create_async_engine
    from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

    class Base(DeclarativeBase): ...

    class Org(Base):
        __tablename__ = "orgs"
        id: Mapped[int] = mapped_column(primary_key=True)
        name: Mapped[str]
        users: Mapped[list["User"]] = relationship(cascade="all, delete-orphan")

    class User(Base):
        __tablename__ = "users"
        id: Mapped[int] = mapped_column(primary_key=True)
        org_id: Mapped[int] = mapped_column(ForeignKey("orgs.id"))

    engine = create_engine(os.environ["DATABASE_URL"])
    async_engine = create_async_engine(os.environ["ASYNC_URL"], pool_size=1, max_overflow=0, pool_pre_ping=True)
"""


@pytest.fixture
def orgs(project):
    project.write("models.py", MODELS)
    project.configure("""
        [tool.hermetic.database]
        migrate = { metadata = "models:Base" }
        [tool.hermetic.env]
        ASYNC_URL = "postgresql+asyncpg://{db.user}:{db.password}@{db.host}:{db.port}/{db.name}"
    """)
    return project


def test_a_wider_fixtures_session_has_no_stale_objects(orgs):
    orgs.write(
        "test_it.py",
        """
        import pytest
        from sqlalchemy.orm import Session
        from models import Org, User, engine

        kept = []

        @pytest.fixture(scope="module", params=[True, False])
        def session(request):
            with Session(engine, expire_on_commit=request.param) as session:
                yield session
            engine.dispose()

        @pytest.fixture(scope="module")
        def org(session):
            session.add(org := Org(name="Acme", users=[User()]))
            session.commit()
            return org

        @pytest.mark.parametrize("ending", ["edit", "delete", "pending", "edit"])
        def test_it(session, org, ending):
            assert (org.name, len(org.users), session.get(Org, 2)) == ("Acme", 1, None)
            session.add(other := Org(name="Other"))
            org.name = "Edited"
            org.users.append(User())
            kept.append(other)
            session.commit()
            if ending == "delete":
                session.delete(org), session.commit()
            if ending == "pending":
                session.add(Org(name="Pending"))
        """,
    )
    orgs.pytest().expect(passed=8)


@pytest.mark.parametrize("plugin", ["asyncio", "anyio"])
def test_one_async_engine_serves_a_loop_for_each_test(orgs, plugin):
    orgs.plugins(plugin)
    orgs.write(
        "test_it.py",
        f"""
        import asyncio
        import pytest, uvloop
        from fastapi import FastAPI
        from fastapi.testclient import TestClient
        from sqlalchemy.ext.asyncio import AsyncSession
        from models import Org, async_engine

        app = FastAPI()

        @app.post("/")
        async def create():
            async with AsyncSession(async_engine, expire_on_commit=False) as session, session.begin():
                session.add(org := Org(name="Acme"))
            return org.id

        @pytest.fixture(scope="module")
        def client():
            with TestClient(app) as client:
                yield client

        @pytest.fixture
        def anyio_backend():
            return "asyncio"

        @pytest.mark.{plugin}
        @pytest.mark.parametrize("again", range(2))
        async def test_async(client, db, again):
            assert sorted(await asyncio.gather(create(), create())) == [1, 2]
            assert client.post("/").json() == 3
            assert await create() == db.value("select count(*) from orgs") == 4

        def test_sync(client):
            assert (client.post("/").json(), uvloop.run(create()), asyncio.run(create())) == (1, 2, 3)
        """,
    )
    settings = ["-o", "asyncio_default_fixture_loop_scope=function"] if plugin == "asyncio" else []
    orgs.pytest(*settings).expect(passed=3)


def test_leaked_overrides_and_listeners(orgs):
    orgs.write(
        "test_it.py",
        """
        import pytest
        from fastapi import FastAPI
        from sqlalchemy import create_engine, event
        from models import Org, engine

        app = FastAPI()

        def current_user(*args): ...

        def test_override():
            app.dependency_overrides[current_user] = print

        @pytest.mark.parametrize(("target", "name"), [(engine, "commit"), (Org, "before_insert")])
        def test_listener(target, name):
            event.listens_for(target, name)(current_user)

        def test_clean_and_its_own_are_no_leak():
            assert not app.dependency_overrides and not event.contains(engine, "commit", current_user)
            assert not event.contains(Org, "before_insert", current_user)
            FastAPI().dependency_overrides[current_user] = print
            event.listen(create_engine(engine.url), "commit", current_user)
        """,
    )
    output = orgs.pytest().expect(passed=4, errors=3).stdout
    assert "added the override of current_user" in output
    assert 'added the "commit" listener current_user' in output


FLASK = """
    import os
    from flask import Flask
    from flask_sqlalchemy import SQLAlchemy

    db = SQLAlchemy()

    class Note(db.Model):
        id = db.Column(db.Integer, primary_key=True)

    def create_app():
        app = Flask(__name__)
        app.config["SQLALCHEMY_DATABASE_URI"] = os.environ.get("NOTES_DB_URI", "sqlite://")
        db.init_app(app)
        return app
"""
SQLMODEL = """
    import os
    from sqlmodel import Field, SQLModel, create_engine

    class Note(SQLModel, table=True):
        id: int | None = Field(default=None, primary_key=True)

    engine = create_engine(os.getenv("NOTES_DB_URI", "sqlite://"))
"""
SESSIONS = {
    FLASK: "with create_app().app_context():\n        yield db.session\n"
    "        db.session.remove()\n        db.engine.dispose()",
    SQLMODEL: "with sqlmodel.Session(engine) as session:\n        yield session\n    engine.dispose()",
}


@pytest.mark.parametrize("app", SESSIONS, ids=["flask", "sqlmodel"])
def test_init_makes_an_app_without_migrations_pass_and_sqlite_does_not(project, app):
    project.configure("")
    project.write("notes.py", app)
    project.write(
        "test_it.py",
        f"""
import pytest, sqlmodel
from notes import *

kept = []

@pytest.fixture(scope="session")
def session():
    {SESSIONS[app]}

@pytest.mark.parametrize("again", range(2))
def test_it(session, again):
    assert session.get(Note, 1) is None
    session.add(note := Note())
    session.commit()
    kept.append(note)
    assert note.id == 1
""",
    )
    assert "Found no migrations, but models: notes:" in project.hermetic("init").stdout
    project.pytest().expect(passed=2)
    path = project.root / "pyproject.toml"
    path.write_text(path.read_text().replace("NOTES_DB_URI", "MISSPELT"))
    assert "X_DB_NOT_POSTGRES" in project.pytest().expect(failed=2).stdout
