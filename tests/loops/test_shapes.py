import random

import pytest

from hermetic.loops import shapes, verdicts

AWKWARD = ["'", '"', "\\", "--", "/*", "*/", "$$", "$a$", "$1", "%s", "?", ",", ")", "(", "\n", "é"]
CASTS = ["", "", "::int[]", "::VARCHAR(50)", "::numeric(10, 2)", "::TIMESTAMP WITH TIME ZONE"]
NAMES = ["t1", "a$1", "a$b$", "e", "date", '"a--b"', '"it\'s"', '"1,  ?, ?"', '"a""/*"', "größe2"]


def noise(draw):
    return "".join(draw.choices([*AWKWARD, "secret", " "], k=draw.randrange(8)))


def value(draw):
    text = noise(draw)
    doubled = text.replace("'", "''")
    escaped = text.replace("\\", "\\\\").replace("'", draw.choice(["\\'", "''"]))
    spellings = [f"'{doubled}'", f"E'{escaped}'", f"U&'{doubled}'", f"$tag${text}$tag$"]
    spellings += [f"$${text.replace('$', '')}$$", "x'1F'", "%s", "%(id_1)s", "%b", "$12", "0x1F"]
    spellings += ["7", "-7", "1_000", "1.", ".5", "2.5e-3"]
    return draw.choice(spellings) + draw.choice(CASTS)


def gap(draw):
    text = noise(draw)
    plain = text.replace("/", "").replace("*", "")
    comments = [f" --{text.replace(chr(10), '')}\r\n", f"/* {plain} /* {plain} */ {plain} */"]
    return draw.choice([" ", "\n\t ", *comments])


def values(draw):
    items = [draw.choice([value(draw), "NULL"]) for _ in range(draw.randint(1, 4))]
    return draw.choice([",", f"{gap(draw)},{gap(draw)}"]).join(items)


def test_values_comments_and_lengths_of_lists_leave_no_trace():
    draw = random.Random(1)
    for _ in range(1500):
        name = draw.choice(NAMES)
        rows = ",".join(f"({values(draw)}, f({value(draw)}))" for _ in range(draw.randint(1, 3)))
        words = ["select", name, "from", "(values", rows, ")", "v", "where", name, "=", value(draw)]
        words += ["and", "b", "in", f"({values(draw)})"]
        sql = "".join(word + gap(draw) for word in words)
        wanted = f"select {name} from (values (?, f(?))) v where {name} = ? and b in (?)"
        assert shapes.shape(sql) == shapes.shape(sql.encode()) == wanted, sql


@pytest.mark.parametrize(
    ("sql", "shape"),
    [
        (r"select 'a\', b, 'c'", "select ?, b, ?"),
        ("select e'a'\n'b\\'c', d", "select ?, d"),
        ("select a-1, a %% b, a %%s, date'2030'", "select a-?, a %% b, a %%s, date?"),
        ("where (a, b) in ((1, 2), (3, 4)) and c is null", "where (a, b) in ((?)) and c is null"),
        ("any(ARRAY[1,2, 3])", "any(ARRAY[?])"),
        ("select 'never closed", "select ?"),
        ("select $a$ never closed", "select ?"),
        ("select /* never /* closed */", "select"),
    ],
)
def test_edges(sql, shape):
    assert shapes.shape(sql) == shape


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ('select (select 1 from a) from s."B" join C on true for update of c', ("B", "c", "a")),
        ("insert into a(b) values (1) on conflict (b) do update set b = 2", ("a",)),
        ("select extract(year from a), b is distinct from c from f(1)", ()),
        ("with recursive t(a) as (select from pg_type) select from t", ()),
        ("select from information_schema.tables join pg_catalog.x on true", ()),
    ],
)
def test_tables(sql, tables):
    assert shapes.tables(shapes.shape(sql)) == tables


def test_a_loop_whose_line_names_no_relation_gets_each_that_fits():
    sent = ["select * from posts", "select * from tasks", *["select * from users where id = 1"] * 5]
    heard = [(sql, (), "a request", False, None, "psycopg", False) for sql in sent]
    relations = [(table, "user", f"load {table}") for table in ("notes", "posts", "tasks")]
    [loop] = verdicts.find(heard, lambda table, columns: relations)
    assert loop.fix.startswith("load tasks\nor load posts\nor if it is meant")


def test_a_write_may_begin_like_a_read():
    assert shapes.reads("with a as (select from b for update) select from a")
    assert not shapes.reads("with a as (delete from b returning c) select from a")
