import re
from collections import namedtuple
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal

import pytest
from sqlalchemy import orm

from hermetic import (
    HermeticError,
    Row,
    SharedExamples,
    assert_error,
    assert_row_equal,
    assert_within_budget,
)

NAN = float("nan")


def refusal(code, call, /, *args, **keywords):
    with pytest.raises(HermeticError) as raised:
        call(*args, **keywords)
    assert raised.value.code == code
    return str(raised.value)


class Declined(Exception):
    code, cause, fix = "CARD_DECLINED", "the card has expired", "use another card"


def block(error, **wanted):
    with assert_error(**wanted) as caught:
        if error:
            raise error
    return caught.error


def test_a_coded_error_passes_as_a_value_and_from_a_block():
    for error in (Declined(), HermeticError("CARD_DECLINED", "expired", "another")):
        wanted = {"code": "CARD_DECLINED", "cause": "expired", "fix": "another"}
        assert assert_error(error, **wanted) is block(error, **wanted) is error
    with pytest.raises(KeyboardInterrupt):
        block(KeyboardInterrupt())


@pytest.mark.parametrize(
    ("error", "wanted", "said"),
    [
        (ValueError("no"), {}, "has no code and no cause and no fix"),
        (HermeticError("A", "b", " "), {}, "has no fix"),
        (Declined(), {"code": "CARD"}, "code is not 'CARD': CARD_DECLINED"),
        (Declined(), {"cause": "stolen"}, "cause does not hold 'stolen'"),
        (Declined(), {"fix": "pay cash"}, "fix does not hold 'pay cash'"),
        (None, {}, "expected"),
    ],
)
def test_any_other_error_fails(error, wanted, said):
    assert said in refusal("X_TEST_ERROR_EXPECTED", assert_error, error, **wanted)
    assert said in refusal("X_TEST_ERROR_EXPECTED", block, error, **wanted)


def test_a_budget_includes_its_limit():
    second = timedelta(seconds=1)
    for within, limit, over in (
        (3, 3, 3.001),
        (Decimal(1), 1.0, NAN),
        (second, second, 2 * second),
    ):
        assert_within_budget(within, limit)
        said = refusal("X_TEST_BUDGET_EXCEEDED", assert_within_budget, over, limit, what="the page")
        assert f"the page is {over}, and its budget is {limit}" in said
    for pair in (("1", "2"), (None, 1), (False, 1), (1, NAN), (second, 5)):
        refusal("X_INVARIANT", assert_within_budget, *pair)


def test_every_kind_of_row_is_compared_by_all_its_columns():
    @dataclass
    class Plain:
        id: int
        password: str = field(compare=False, repr=False)

    class Base(orm.DeclarativeBase):
        pass

    class User(Base):
        __tablename__ = "users"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        password: orm.Mapped[str] = orm.mapped_column(deferred=True)

    def row(**values):
        return Row({"id": 0, "password": 1}, list(values.values()))

    for kind in (dict, Plain, User, row, namedtuple("Pair", "id password")):
        assert_row_equal(kind(id=1, password="a"), {"password": "a", "id": 1})
        said = {
            refusal(
                "X_TEST_ROW_DIFFERS",
                assert_row_equal,
                kind(id=1, password="a"),
                kind(id=2, password=other),
            )
            for other in ("b", "hunter2" * 50, None)
        }
        [same_for_any_secret] = said
        assert (
            "id: is 1, expected 2\n    password: differs, and is sensitive\n" in same_for_any_secret
        )


def test_what_a_difference_shows():
    ours = {"a": 1, "n": NAN, "json": {"api_key": "one"}, "long": "x" * 999 + "y"}
    theirs = {"b": 1, "n": NAN, "json": {"api_key": "two"}, "long": "x" * 999 + "z"}
    said = refusal("X_TEST_ROW_DIFFERS", assert_row_equal, ours, theirs)
    assert "a: only the actual row" in said
    assert "b: only the expected row" in said
    assert "json: differs in a part that is not shown" in said
    assert re.search(r"long: is \.\.\.x{100}y', expected \.\.\.x{100}z'", said)
    assert "ignore=['a', 'b', 'json', 'long']" in said
    assert_row_equal(ours, theirs, ignore=["a", "b", "json", "long"])
    assert '"long"?' in refusal("X_INVARIANT", assert_row_equal, ours, theirs, ignore="lnog")
    refusal("X_INVARIANT", assert_row_equal, {}, {})
    refusal("X_INVARIANT", assert_row_equal, [ours], [ours])


def test_shared_examples_that_could_not_run_are_refused():
    def holds(subject): ...
    def late(subject): ...
    def forgets(store): ...
    def yields(subject):
        yield

    examples = SharedExamples("a store")
    assert "no examples" in refusal("X_INVARIANT", examples.against, one=dict)
    examples.example(holds)
    for function, said in ((holds, "already"), (forgets, "no `subject`"), (yields, "yields")):
        assert said in refusal("X_INVARIANT", examples.example, function)
    assert "no subjects" in refusal("X_INVARIANT", examples.against)
    assert "lambda" in refusal("X_INVARIANT", examples.against, one={})
    assert "a_b" in refusal("X_INVARIANT", examples.against, {"a b": dict, "a/b": dict})
    assert "never run" in refusal("X_INVARIANT", examples.example, late)


STORES = """
import pytest
import hermetic

a_store = hermetic.SharedExamples("a store")
log = []

@a_store.example
@pytest.mark.parametrize("key", ["a", "b"])
def keeps(subject, key, db):
    assert not subject and db.value("select count(*) from people") <= 1
    subject[key] = 1
    assert subject.get(key) == 1

@a_store.example
@pytest.mark.MARK
async def keeps_on_a_loop(subject):
    subject["a"] = 1
    assert subject.get("a") == 1

class Forgetful(dict):
    def __setitem__(self, key, value):
        pass

def forgetful(db):
    db.sql("insert into people values (1, 'x')")
    yield Forgetful()
    log.append("sync")

async def awaited():
    return {}

async def yielded(tmp_path):
    yield {}
    log.append("async")

TestStores = a_store.against({"in memory": dict}, forgetful=forgetful, awaited=awaited, yielded=yielded)

@pytest.fixture
def anyio_backend():
    return "asyncio"

def test_each_was_cleaned_up():
    assert log == ["sync"] * 3 + ["async"] * 3
"""
ROWS = """
import os
import django.conf
import hermetic
import pytest

@pytest.mark.parametrize("way", ["row", "record", "returned", "written"])
def test_a_comment_is_heeded_with_no_factory(db, way):
    db.sql(f"create table t ({way} text); comment on column t.{way} is 'sensitive'")
    def insert():
        return db.sql("insert into t values (%s) returning *", "private" + os.urandom(8).hex())
    if way in ("row", "record"):
        rows = insert()
        shown = repr(rows if way == "row" else db.changes()[0].after)
    else:
        with pytest.raises(hermetic.HermeticError, match="X_TEST_NONDETERMINISTIC") as caught:
            hermetic.assert_deterministic(lambda: insert()[: way == "returned"])
        shown = str(caught.value)
        assert ("result[0]" in shown) == (way == "returned")
    assert ("***" in shown, "private" in shown) == (True, False)

def test_a_comment_marks_a_column(db):
    db.sql("insert into people values (1, repeat('a' || 'b', 4)), (2, null)")
    hermetic.assert_row_equal(*db.sql("select * from people order by id"))

def test_djangos_models_differ_by_more_than_their_key():
    with hermetic.assert_error(code="X_TEST_ROW_DIFFERS", cause="model: is 'a', expected 'b'"):
        hermetic.assert_row_equal(ContentType(id=1, model="a"), ContentType(id=1, model="b"))

django.conf.settings.configure(INSTALLED_APPS=["django.contrib.contenttypes"])
django.setup()
from django.contrib.contenttypes.models import ContentType
"""


def test_shared_examples_are_ordinary_tests_that_name_subject_and_contract(project):
    project.schema(
        "create table people (id int, ssn text); comment on column people.ssn is 'Sensitive'"
    )
    project.write("test_rows.py", ROWS)
    for plugin in ("asyncio", "anyio"):
        project.write(f"test_{plugin}_stores.py", STORES.replace("MARK", plugin))
    project.write("test_one.py", STORES.replace("MARK", "anyio"))
    project.plugins("asyncio", "anyio")
    chosen = ["test_rows.py", "test_asyncio_stores.py", "test_anyio_stores.py"]
    chosen.append("test_one.py::TestStores::a_store::in_memory::keeps[b]")
    options = ["-v", "--showlocals", "-o", "asyncio_default_fixture_loop_scope=function"]
    run = project.pytest(*options, *chosen).expect(passed=26, failed=7)
    assert (
        "test_anyio_stores.py::TestStores::a_store::forgetful::keeps_on_a_loop FAILED" in run.stdout
    )
    assert len(re.findall(r"^E +subject: forgetful, contract: a store", run.stdout, re.M)) == 6
    assert "shared.py" not in run.stdout
    assert "ssn: differs, and is sensitive" in run.stdout
    assert "abab" not in run.output
    project.write(
        "test_fails.py",
        "def test_it(db): assert db.sql(\"insert into people values (1, 'ab' || 'ab')\")",
    )
    run = project.pytest(*options[2:], "test_fails.py").expect(failed=1)
    assert "insert people: id=1, ssn=***" in run.stdout
