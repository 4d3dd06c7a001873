import os
import random

import pytest
import writes

SEEDS = int(os.environ["SEEDS"])


@pytest.fixture(scope="session")
def connections():
    opened = writes.connect()
    yield opened
    for connection in opened:
        connection.close()


@pytest.fixture(scope="session")
def template():
    return writes.dump()


@pytest.fixture(scope="class")
def class_rows(connections, request):
    writes.scribble(connections, random.Random(request.cls.__name__), 25)
    return writes.dump()


def check(db, connections, expected, seed):
    # These connections stay open, which shows that no reset fell back on a new clone.
    assert all(connection.execute("select 1") for connection in connections)
    assert writes.dump() == expected
    draw = random.Random(seed)
    writes.scribble(connections, draw, draw.choice([1, 3, 10, 60]))
    if draw.random() < 0.3:
        before = writes.dump()
        with db.checkpoint():
            writes.scribble(connections, draw, 20)
        assert writes.dump() == before


@pytest.mark.parametrize("seed", range(SEEDS))
def test_from_the_template(db, connections, template, seed):
    check(db, connections, template, seed)


@pytest.mark.parametrize("seed", range(4))
class TestFromAFixture:
    def test(self, db, connections, template, class_rows, seed):
        assert class_rows != template
        check(db, connections, class_rows, SEEDS + seed)


class TestFromAnotherFixture(TestFromAFixture):
    pass


@pytest.mark.parametrize("statement", writes.STATEMENTS[:-1])
def test_each_statement_alone(connections, template, statement):
    assert writes.dump() == template
    try:
        connections[1].execute(statement.format(k=3, n=777))
    except writes.psycopg.IntegrityError:
        assert "-1" in statement


def test_at_the_end(connections, template):
    assert all(connection.execute("select 1") for connection in connections)
    assert writes.dump() == template
