"""Rows from the catalog alone: each kind of type, check and key, and what cannot be had."""

NAMES = """
bool int2 int8 float4 money oid numeric numeric(3,3) numeric(2,0) char(2) varchar(1) name "char"
bytea uuid date time timetz timestamp(0) timestamptz interval inet cidr macaddr macaddr8 bit(9)
varbit varbit(3) point line lseg box path polygon circle json jsonb jsonpath tsvector tsquery pg_lsn
int4range numrange daterange tstzrange int8multirange text[] varchar(2)[] int[][] uuid[] jsonb[]
daterange[] mood mood[] pair percent percent[] small citext hstore ltree lquery cube
"""
TYPES = NAMES.split()
CHECKS = (
    "int check (v > 1000 and v % 7 = 0 or v = -3)",
    "int check (v % 25 = 0 and v > 0)",
    "int check (v < 0)",
    "numeric(4, 3) check (v > 0 and v < 1)",
    "float8 check (v between -0.5 and -0.25)",
    "text check (v in ('it''s', 'b\\c'))",
    "text check (v not in ('', 'a') and length(v) between 20 and 30)",
    "text check (v = upper(v) and char_length(v) = 2)",
    "text check (v like 'ord\\_%-_')",
    "text check (v similar to '(ab|cd)[0-9]{2}%')",
    r"text check (v ~ '^\+[1-9]\d{7,14}$')",
    r"text check (v ~* '^[a-z0-9._%+-]+@[a-z0-9.-]+\.[a-z]{2,}$')",
    r"text check (v ~ '^#[[:xdigit:]]{6}$')",
    r"text check (v ~ '^(?:[^\s/]+/)+[^a-z]\W.?$')",
    r"text check (v ~ '^[a-z]+(-[a-z]+)*$' and length(v) >= 12)",
    "citext check (v ~ '^x[0-9]+$')",
    "bytea check (octet_length(v) = 32)",
    "date check (v < '1990-01-01')",
    "date check (extract(day from v) = 1)",
    "timestamptz check (v > now() + interval '30 days')",
    "time check (v between '22:00' and '23:00')",
    "interval check (v > '0' and v < '1 hour')",
    "bool check (v)",
    "mood check (v <> 'calm')",
    "int[] check (cardinality(v) = 3)",
    "text[] check (v <@ array['r', 'w'] and v <> '{}')",
    "jsonb check (jsonb_typeof(v) = 'array' and jsonb_array_length(v) >= 2)",
    "jsonb check (v ?& array['a', 'b'])",
    "jsonb check (v ->> 'kind' in ('card', 'cash') and v ? 'kind')",
    """jsonb check (v @> '{"version": 2}')""",
    "int4range check (lower(v) >= 100 and upper(v) - lower(v) > 5)",
    "daterange check (not isempty(v) and lower(v) < '2000-01-01')",
    "hstore check (v ? 'lang')",
    "ltree check (nlevel(v) = 3)",
    "ltree check (v <@ 'top')",
    "int, w int not null, x int not null, check (v < w and w < x)",
    "int, w int not null, check (v + w = 100 and v > 0 and w > 0)",
    "date, w date not null, check (w >= v + 30)",
    "int, w int, x text, check (num_nonnulls(w, x) = 1)",
    "int, w int default 0, check (w > v)",
    "int, w int generated always as (v * 2) stored check (w > 50)",
)
SCHEMA = """
create extension citext; create extension hstore; create extension ltree; create extension cube;
create type mood as enum ('calm', 'cross');
create type pair as (a int, b text);
create domain percent as numeric(5, 2) check (value between 50 and 100);
create domain small as percent not null check (value < 60);
create table stars (n int not null unique check (n between 11 and 15));
create table "Odd ""one" ("a b" text not null check ("a b" <> ''), "select" int primary key);
create table bare ();
create table people (
    id serial primary key, name text not null, gone bool not null, note text default 'none',
    tags hstore, stay daterange, mood mood, doc jsonb, blob bytea, unique (name, gone));
create table pets (
    owner_id int references people, keeper_id int references people,
    check (num_nonnulls(owner_id, keeper_id) = 1));
create table friends (
    a_id int not null references people, b_id int not null references people, check (a_id < b_id));
create table passports (person_id int primary key references people);
create table visas (
    person_id int not null references people, passport_id int not null references passports);
create table hens (id int primary key, egg_id int not null);
create table eggs (id int primary key, hen_id int not null references hens);
alter table hens add foreign key (egg_id) references eggs;
create table never (a int not null, b int not null, constraint both_ways check (a < b and b < a));
create domain nothing as text check (value <> value);
create table void (v nothing not null);
"""
SUITE = """
import datetime, enum, pytest
from hermetic import HermeticError

def test_each_type_and_check(factory, db):
    failures = []
    for table in db.value("select array_agg(relname::text) from pg_class where relname ~ '^t[0-9]+$'"):
        try:
            factory.create(table), factory.create_list(table, 11)
            assert db.value(f"select count(v) from {table}") == 12
        except HermeticError as error:
            failures.append(error.cause)
    assert not failures, "\\n".join(failures)

def test_a_scarce_key_is_used_up_and_then_named(factory):
    assert sorted(factory.create("stars").n for _ in range(5)) == [11, 12, 13, 14, 15]
    with pytest.raises(HermeticError, match=r"(?s)UNSATISFIED.*stars_n_key.*n=[.]"):
        factory.create("stars")

def test_odd_tables(factory, db):
    assert factory.create('Odd "one')["a b"]
    factory.create_list("bare", 2)
    assert db.value("select count(*) from bare") == 2

def test_defaults_and_nulls_are_left_and_flags_stay_down(factory):
    people = factory.create_list("people", 5)
    assert {(each.gone, each.note, each.stay) for each in people} == {(False, "none", None)}

def test_python_values(factory, db):
    day, mood = datetime.date(2020, 1, 1), enum.Enum("Mood", {"CROSS": "cross"}).CROSS
    tags, doc = {'a"': None, "b": 1}, {"a": [None]}
    row = factory.create("people", tags=tags, stay=(day, None), mood=mood, doc=doc, blob=memoryview(b"\\0"))
    assert (row.mood, row.doc, row.blob) == ("cross", doc, b"\\0")
    assert db.value("select hstore_to_json(tags) from people") == {'a"': None, "b": "1"}
    assert factory.create("people", stay=row.stay).stay == row.stay
    assert db.value("select bool_and(stay = '[2020-01-01,)') from people")

def test_checks_on_keys(factory):
    pet, friends = factory.create("pets"), factory.create("friends")
    assert [pet.owner_id, pet.keeper_id].count(None) == 1 and friends.a_id < friends.b_id
    assert factory.create("pets", owner=friends.a).keeper_id is None

def test_a_parent_that_exists_once_is_shared(factory, db):
    visa = factory.create("visas")
    assert factory.create("visas", person=visa.person).passport_id == visa.passport_id == visa.person_id

@pytest.mark.parametrize("table, given, message", [
    ("never", {}, r'both_ways.*create[(]"never", a=..., b=...[)]'),
    ("void", {}, r"the type nothing.*v=[.]"),
    ("hens", {}, "neither nullable nor deferrable"),
    ("stars", {"n": 1}, "stars_n_check"),
    ('Odd "one', {"a b": ""}, r'''create[(]'Odd "one', [*][*][{]'a b': ...'''),
])
def test_what_cannot_be_had(factory, db, table, given, message):
    with pytest.raises(HermeticError, match="(?s)X_SEED_GRAPH_UNSATISFIED.*" + message):
        factory.create(table, **given)
    assert db.changes() == []
"""


def test_rows_from_declarations(project):
    columns = [f"{kind} not null" for kind in TYPES]
    columns += [
        check.replace(" check", " not null check", 1) for check in CHECKS if ", w" not in check
    ]
    columns += [check.replace(",", " not null,", 1) for check in CHECKS if ", w" in check]
    tables = (f"create table t{n} (v {column});\n" for n, column in enumerate(columns))
    project.schema(SCHEMA + "".join(tables))
    project.write("test_it.py", SUITE)
    project.pytest("--tb=short").expect(passed=12)
