"""Rows last as long as the fixture that wrote them."""

import pytest

HELPERS = """
    import pytest

    def add(db, name):
        return db.value("insert into users (name) values (%s) returning id", name)

    def names(db):
        return sorted(row.name for row in db.sql("select name from users"))
"""


@pytest.fixture
def suite(notes):
    notes.write("helpers.py", HELPERS)

    def write(name, content):
        path = notes.write(name, content)
        path.write_text("import pytest\nfrom helpers import add, names\n" + path.read_text())

    notes.module = write
    return notes


def test_each_width_of_fixture(suite):
    suite.module(
        "conftest.py",
        """
        import psycopg

        with psycopg.connect() as connection:
            connection.execute("insert into users (name) values ('import')")

        @pytest.fixture(scope="session", autouse=True)
        def session(db):
            add(db, "session")
        """,
    )
    suite.write("a/__init__.py", "")
    suite.module(
        "a/conftest.py",
        """
        @pytest.fixture(scope="package", autouse=True)
        def package(db):
            add(db, "package")
        """,
    )
    suite.module(
        "a/test_a.py",
        """
        @pytest.fixture(scope="module", autouse=True)
        def module(db):
            add(db, "module")
            yield
            assert names(db) == ["import", "module", "package", "session"]
            add(db, "teardown")

        @pytest.fixture(scope="class")
        def klass(db):
            add(db, "class")

        @pytest.mark.usefixtures("klass")
        @pytest.mark.parametrize("again", range(2))
        class TestIt:
            def test_it(self, db, again):
                assert names(db) == ["class", "import", "module", "package", "session"]
                assert add(db, "test") == 6
                db.sql("update users set name = 'spoilt'")

        def test_after_the_class(db):
            assert add(db, "test") == 5
        """,
    )
    suite.module(
        "a/test_b.py",
        """
        def test_after_the_module(db):
            assert names(db) == ["import", "package", "session"]
        """,
    )
    suite.module(
        "test_z.py",
        """
        def test_after_the_package(db):
            assert names(db) == ["import", "session"]
            assert add(db, "test") == 3
        """,
    )
    suite.pytest().expect(passed=5)
    suite.pytest("-n", "2").expect(passed=5)


LATE = """
    @pytest.fixture(scope="module")
    def early(db):
        db.sql("update roles set name = 'edited' where id = 1")
        return add(db, "early")

    @pytest.fixture(scope="session")
    def late(db):
        {}
"""


def test_a_session_fixture_first_requested_in_mid_module(suite):
    suite.module("conftest.py", LATE.format('add(db, "late")'))
    suite.module(
        "test_a.py",
        """
        def test_first(early):
            pass

        def test_second(db, early, request):
            add(db, "before")
            request.getfixturevalue("late")
            add(db, "after")
            assert [change.after.name for change in db.changes()] == ["before", "after"]

        def test_third(db):
            assert names(db) == ["early", "late"]
        """,
    )
    suite.module(
        "test_b.py",
        """
        @pytest.mark.parametrize("again", range(2))
        def test_it(db, again):
            assert db.sql("select id, name from users") == [(3, "late")]
            assert db.sql("select name from roles") == [("owner",), ("editor",), ("viewer",)]
            assert add(db, "next") == 4
        """,
    )
    suite.pytest().expect(passed=5)


@pytest.mark.parametrize(
    ("write", "why"),
    [
        ("insert into notes (user_id) values (1)", "would outlive its parent in public.users"),
        ("update users set name = 'taken'", "rows of public.users were changed"),
    ],
)
@pytest.mark.in_full
def test_a_row_that_would_outlive_its_parent(suite, write, why):
    suite.module("conftest.py", LATE.format(f'db.sql("{write}")'))
    suite.module("test_a.py", "def test_first(early): pass\ndef test_second(late): pass")
    suite.module("test_b.py", "def test_still_consistent(db): assert len(names(db)) == 1")
    run = suite.pytest().expect(passed=3, errors=1)
    assert 'X_DB_SCOPE_CONFLICT: the module fixture "early"' in run.stdout
    assert 'the session fixture "late"' in run.stdout
    assert why in run.stdout
    suite.module("conftest.py", LATE.format(f'db.sql("{write}")').replace('"module"', '"session"'))
    suite.pytest().expect(passed=3)


def test_parametrised_and_failing_wide_fixtures(suite):
    suite.module(
        "test_a.py",
        """
        @pytest.fixture(scope="session", params=["a", "b"])
        def flavour(db, request):
            add(db, request.param)
            return request.param

        @pytest.mark.parametrize("again", range(2))
        def test_it(db, flavour, again):
            assert db.sql("select id, name from users") == [(1, flavour)]

        @pytest.fixture(scope="module")
        def broken(db):
            add(db, "half")
            raise RuntimeError("setup")

        def test_broken(broken):
            pass
        """,
    )
    suite.module("test_b.py", 'def test_it(db): assert "half" not in names(db)')
    suite.pytest().expect(passed=5, errors=1)


def test_unittest_and_xunit_setup_are_fixtures_too(suite):
    suite.module(
        "test_a.py",
        """
        import psycopg, unittest

        def run(sql):
            with psycopg.connect() as connection:
                return connection.execute(sql).fetchall()

        def setup_module():
            run("insert into users default values returning id")

        class TestIt(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                run("insert into users default values returning id")

            def test_one(self):
                assert run("delete from users returning id") == [(1,), (2,)]

            test_two = test_one
        """,
    )
    suite.module("test_b.py", "def test_it(db): assert names(db) == []")
    suite.pytest().expect(passed=3)


def test_checkpoints_nest(suite):
    suite.module(
        "test_it.py",
        """
        def test_it(db):
            add(db, "test")
            with db.checkpoint():
                db.sql("update users set name = 'outer'")
                with pytest.raises(ZeroDivisionError), db.checkpoint():
                    assert add(db, "inner") == 2
                    assert [change.kind for change in db.changes()] == ["insert"]
                    1 / 0
                assert names(db) == ["outer"]
                assert add(db, "again") == 2
            assert names(db) == ["test"]
            assert [change.after.name for change in db.changes()] == ["test"]

        def test_one_that_is_never_left(db):
            assert add(db, "test") == 1
            test_it.block = db.checkpoint()
            test_it.block.__enter__()
            add(db, "block")

        def test_next(db):
            assert names(db) == []
        """,
    )
    suite.pytest().expect(passed=3)


@pytest.mark.parametrize(
    ("reset", "second", "third"), [("test", 0, 0), ("module", 2, 0), ("never", 2, 2)]
)
def test_suites_whose_tests_lean_on_each_other(suite, reset, second, third):
    suite.schema(suite.notes_schema, f'reset = "{reset}"')
    suite.module(
        "test_a.py",
        f"""
        @pytest.fixture(scope="class")
        def user(db):
            return add(db, "class")

        class TestFirst:
            def test_it(self, db, user):
                db.sql("insert into notes (user_id) values (%s)", user)
                add(db, "first")

        def test_second(db):
            with db.checkpoint():
                add(db, "never kept")
            assert db.changes() == []
            assert len(names(db)) == {second}
        """,
    )
    suite.module("test_b.py", f"def test_third(db): assert len(names(db)) == {third}")
    suite.pytest().expect(passed=3)
