"""Seeded values, assert_deterministic, and the example's rows across runs."""

import json
import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "fastapi_notes"
CONFTEST = """
    import json, random, secrets, sys, uuid
    from pathlib import Path
    import pytest

    def draw(db, name):
        import faker, numpy
        values = [random.random(), uuid.uuid4(), uuid.uuid1(), faker.Faker().sha1(), numpy.random.rand()]
        values += db.sql("select random(), gen_random_uuid(), uuid_generate_v4()")[0]
        if db.value("select to_regprocedure('uuidv7()')"):
            values += db.sql("select uuidv7(), uuidv4(), random(1, 1e15::bigint)")[0]
        values += [uuid.uuid7()] if hasattr(uuid, "uuid7") else []
        Path("drawn", name).write_text(json.dumps([*map(str, values), secrets.token_hex()]))

    @pytest.fixture(scope="session")
    def wide(db):
        draw(db, "session")

    @pytest.fixture(scope="module")
    def narrower(db, request):
        draw(db, request.module.__name__)

    @pytest.fixture
    def drawing(db, request):
        name = f"{request.module.__name__}.{request.node.name}"
        draw(db, f"{name} before")
        request.getfixturevalue("wide")
        draw(db, name)
"""
TESTS = """
    import os, pathlib, uuid, pytest, helpers

    @pytest.mark.parametrize("id", [str(uuid.uuid4()), *{"a", "b"}])
    def test_it(narrower, drawing, id):
        pathlib.Path("drawn/helpers").write_text(f'["{helpers.TENANT}", "{os.urandom(9).hex()}"]')
"""


def test_values_differ_between_tests_and_repeat_however_they_are_run(project, major):
    project.schema('create extension "uuid-ossp"', postgres=major)
    project.write("conftest.py", CONFTEST)
    project.write("helpers.py", "import uuid; TENANT = uuid.uuid4()")
    for name in ("test_a.py", "test_b.py"):
        project.write(name, TESTS)

    def drawn(count, *arguments, **variables):
        shutil.rmtree(project.root / "drawn", ignore_errors=True)
        (project.root / "drawn").mkdir()
        project.pytest(*arguments, **variables).expect(passed=count)
        files = {path.name: json.loads(path.read_text()) for path in project.root.glob("drawn/*")}
        secrets.extend(values.pop() for values in files.values())
        return files

    secrets = []
    serial = drawn(6)
    everything = [value for values in serial.values() for value in values]
    assert len(serial) == 16
    assert len(set(everything)) == len(everything)
    assert drawn(6, "-n2", "--hermetic-shuffle=3") == serial
    assert drawn(1, "test_b.py::test_it[b]").items() <= serial.items()
    reseeded = drawn(1, "test_b.py::test_it[b]", HERMETIC_SEED="1")
    assert not {value for values in reseeded.values() for value in values} & set(everything)
    assert len(set(secrets)) == len(secrets)


@pytest.mark.oldest_too
def test_seeding_upsets_nothing_else(project, major):
    project.schema(
        "create table t (id serial, key uuid unique default gen_random_uuid())", postgres=major
    )
    project.write(
        "test_it.py",
        """
        import random, uuid
        from concurrent.futures import ThreadPoolExecutor
        import psycopg

        def test_sql(db):
            db.sql("insert into t default values")
            assert db.value("select lastval()") == 1
            assert db.value("select key from t").version == 4
            assert 0.45 < db.value("select avg(random()) from generate_series(1, 2000)") < 0.55
            own = "select setseed(0.5); select random(), random()"
            assert db.sql(own) == db.sql(own)

        def test_read_only(db):
            db.sql("begin read only")
            assert db.value("select gen_random_uuid() <> gen_random_uuid() and random() <> random()")

        def test_racing_connections(db):
            def insert(_):
                with psycopg.connect() as connection:
                    connection.execute("insert into t select from generate_series(1, 3000)")
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(insert, range(3)))

        def test_a_seed_of_its_own_repeats_no_uuid():
            assert len({random.seed(0) or uuid.uuid4() for _ in range(2)}) == 2
        """,
    )
    project.pytest().expect(passed=4)


def test_assert_deterministic(project):
    project.schema(
        "create table t (id serial, body text, at timestamptz default now(), api_key text)"
    )
    project.write(
        "test_it.py",
        """
        import asyncio, itertools, os, random, uuid
        import pytest
        from hermetic import HermeticError, assert_deterministic

        def differs(function, text):
            with pytest.raises(HermeticError, match="X_TEST_NONDETERMINISTIC") as caught:
                assert_deterministic(function)
            assert text in str(caught.value)

        class Plain:
            def __init__(self, value):
                self.value, self.itself = value, self

        def test_same(db, clock):
            def work():
                clock.advance("1d")
                db.sql("insert into t (body) values (gen_random_uuid()::text || %s)", uuid.uuid4().hex)
                return Plain(random.random())
            assert isinstance(assert_deterministic(work), Plain)
            assert db.changes() == []
            with pytest.raises(ZeroDivisionError):
                assert_deterministic(lambda: 1 / 0)

        def test_different(db):
            count, shared = itertools.count(), []
            differs(lambda: {"a": [1, Plain(next(count))]}, "result['a'][1].value")
            differs(lambda: shared.append(1) or shared, "result[1]")
            differs(lambda: "x" * 900 + os.urandom(8).hex(), "...xxx")
            insert = "insert into t ({}) values (%s)"
            differs(lambda: db.sql(insert.format("body"), next(count)), "insert t['body']")
            differs(lambda: db.sql(insert.format("api_key"), next(count)), "first:  ***")

        def test_async():
            async def chance():
                return os.urandom(8)
            differs(chance, "result")

            async def test():
                assert await assert_deterministic(lambda: asyncio.sleep(0, "same")) == "same"
            asyncio.run(test())
        """,
    )
    project.pytest().expect(passed=3)


RECORDER = """
import hashlib, os, pathlib, pytest

def pytest_collection_modifyitems(items):
    if os.environ.get("REVERSE"):
        items.reverse()

@pytest.fixture(autouse=True)
def record(db, request):
    yield
    rows = [(c.table, c.kind, c.before and dict(c.before), c.after and dict(c.after)) for c in db.changes()]
    name = hashlib.sha256(request.node.nodeid.encode()).hexdigest()
    pathlib.Path(os.environ["RECORD"], name).write_text(f"{request.node.nodeid} {rows}")
"""


@pytest.fixture
def example(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    project.plugins("anyio")
    project.write("conftest.py", RECORDER)
    return project


def test_the_example_writes_the_same_rows_however_it_is_run(example, tmp_path_factory):
    def rows(*arguments, **variables):
        folder = tmp_path_factory.mktemp("rows")
        run = example.pytest(*arguments, RECORD=str(folder), **variables)
        assert run.status == 0, run.output
        return sorted(path.read_text() for path in folder.iterdir())

    serial = rows()
    assert sum("UUID(" in test and "datetime(2030" in test for test in serial) > 10
    assert rows(REVERSE="1") == serial
    assert rows("-n2") == serial
    assert rows(TZ="Pacific/Auckland", LANG="tr_TR.ISO-8859-9", PGTZ="Asia/Tokyo") == serial
