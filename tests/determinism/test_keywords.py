"""Seeded properties of the rewriting and of durations."""

import random
import re
from datetime import timedelta

import pytest

from hermetic import instants
from hermetic.postgres.keywords import follow

KEYWORDS = [
    "current_date",
    "CURRENT_TIMESTAMP",
    "Current_Time (2)",
    "localtime",
    "localtimestamp(0)",
]
HIDING = [
    *(
        "'{}'",
        "'it''s {}'",
        r"E'\'{}'",
        '"{}"',
        "$${}$$",
        "$x$ $$ {} $x$",
        "-- {}\n",
        "é{}",
        "my_{}",
    ),
    *(
        "/* {} */",
        "/* /* */ {} */",
        "t.{}",
        "1 as {}",
        "%({})s",
        "; as $$ {} $$ language plpython3u;",
        "; -- a variable\n {} date",
    ),
]
SHOWING = [
    *("{}", "({})", "1+{}", "'a'||{}", "; do $$ select {} $$;", "; do 'select ''a'', {}';"),
    "; create function f(language text) returns date language sql as -- body\n$$ select {} $$;",
    "; create function f() returns date as $f$ select {} $f$ language sql;",
]


@pytest.mark.parametrize("seed", range(5))
def test_only_code_is_rewritten_and_only_once(seed):
    draw = random.Random(seed)
    for _ in range(300):
        places = draw.choices(HIDING + SHOWING, k=draw.randint(1, 8))
        sql = "select " + " , ".join(place.format(draw.choice(KEYWORDS)) for place in places)
        rewritten = follow(sql)
        assert rewritten.count("pg_catalog.") == sum(place in SHOWING for place in places), sql
        assert re.sub(r'pg_catalog\."\w+"/\*(\w+)\*/(\(\))?', r"\1", rewritten) == sql
        assert follow(rewritten) == rewritten
        assert follow(sql.encode()) == rewritten.encode()


@pytest.mark.parametrize(
    "piece", ["'", '"', "/*", "$a$", "e'\\", "as ", "; ", "< ", "do language "]
)
def test_unfinished_text_is_left_alone(piece):
    sql = piece * 50_001 + " 'current_dates"
    assert follow(sql) == sql


@pytest.mark.parametrize(
    "form",
    [
        *("a between 'yesterday' and 'tomorrow'", "'today' < a", "'now()'::date", "date('now')"),
        *("timestamp(0) 'now'", "'now' at time zone 'utc'", "cast('Today 10:00' as timestamp)"),
    ],
)
def test_literals_that_read_the_real_clock_are_found(form):
    assert not re.search("now|day|morrow", follow(f"select {form}", migrating_at=0))


def test_durations_add_up():
    draw = random.Random(0)
    units = {"w": "weeks", "d": "days", "h": "hours", "m": "minutes", "s": "seconds"}
    units |= {"ms": "milliseconds", "us": "microseconds"}
    for _ in range(500):
        counts = {
            unit: draw.randint(0, 999) for unit in draw.sample(list(units), draw.randint(1, 7))
        }
        text = draw.choice(["", " "]).join(f"{count}{unit}" for unit, count in counts.items())
        expected = timedelta(**{units[unit]: count for unit, count in counts.items()})
        assert instants.duration(text) == instants.duration(expected)
