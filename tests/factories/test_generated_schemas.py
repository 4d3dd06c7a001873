"""On schemas made at random, graphs insert and keep tenants apart, and `create` serves each table."""

import json
import random

SEEDS = (1, 3, 4, 6, 9, 45, 54, 59)
TYPES = """
create type mood as enum ('calm', 'cross', 'glad');
create domain code as text check (value ~ '^[A-Z]{2}-[0-9]{3}$');
"""
IDS = {
    "serial": "int",
    "int": "int",
    "bigint generated always as identity": "bigint",
    "uuid default gen_random_uuid()": "uuid",
    "varchar(12)": "text",
    "code": "code",
}
COLUMNS = (
    "{0} mood not null",
    "{0} code not null unique",
    "{0} varchar(3) not null unique",
    "{0} numeric(5, 2) not null check ({0} > 7 and {0} < 9)",
    "{0} int not null unique check ({0} between 100 and 900)",
    "{0} text not null check ({0} in ('a', 'b')), {0}_on date, check ({0} = 'b' or {0}_on is not null)",
    "{0} timestamptz not null, {0}_end timestamptz not null, check ({0} < {0}_end)",
    "{0} int not null, {0}_twice int generated always as ({0} * 2) stored unique",
    "{0} mood[] not null, {0}_doc jsonb not null",
    "{0} int4range not null, exclude using gist ({0} with &&)",
    "{0} timestamptz not null default now()",
)
INDEXES = (
    "(lower(label))",
    "(label) where gone is null",
    "(label, flag)",
    "({key}, label)",
    "({key}) where gone is null",
    "({key}, flag)",
)


class Schema:
    """Table t0 is the tenant. A key refers to an earlier table, or closes a cycle."""

    def __init__(self, seed):
        self.name, self.random = f"s{seed}", random.Random(seed)
        self.sql = [f"create schema {self.name}", f"create schema {self.name}b"]
        self.ids, self.scoped, self.keys = {}, set(), []
        for number in range(8):
            self.add_table(number)
        for _ in range(self.random.randrange(4)):
            self.add_cycle()

    def chance(self, share):
        return self.random.random() < share

    def add_table(self, number):
        choice, earlier = self.random.choice, list(self.ids)
        table = f"{self.name}{choice(['', 'b'])}.t{number}"
        kind = choice(list(IDS))
        self.ids[table] = IDS[kind]
        split = number and self.chance(0.2)
        columns = [
            f"id {kind} primary key",
            "label text not null",
            "flag bool not null",
            "gone date",
        ]
        for at in range(0 if split else self.random.randrange(3)):
            columns.append(choice(COLUMNS).format(f"c{at}"))
        self.sql.append(
            f"create table {table} ({', '.join(columns)})" + " partition by hash (id)" * split
        )
        for part in range(2 * split):
            bounds = f"with (modulus 2, remainder {part})"
            self.sql.append(f"create table {table}_{part} partition of {table} for values {bounds}")
        if earlier and self.chance(0.5):
            self.add_key(table, earlier[0], "org_id", "not null")
            self.sql.append(f"create unique index on {table} (org_id, id)")
            self.scoped.add(table)
        names = [f"p{at}_id" for at in range(self.random.randrange(3) if earlier else 0)]
        for name in names:
            self.add_key(table, choice(earlier), name, choice(["", "not null", "not null"]))
        if number and self.chance(0.3):
            self.add_key(table, table, "up_id", choice(["", "not null"]))
        if not split and self.chance(0.6):
            index = choice([*INDEXES, "({key})"]).format(key=choice(names or ["id"]))
            self.sql.append(f"create unique index on {table} {index}")

    def add_cycle(self):
        child, parent, _, _ = self.random.choice(self.keys)
        rule, timing = self.random.choice([("", ""), ("not null", "deferrable")])
        self.add_key(parent, child, f"back{len(self.keys)}_id", rule, timing)

    def add_key(self, table, target, name, rule, timing=""):
        ours, theirs = [name], ["id"]
        if target in self.scoped and self.chance(0.6):
            if table in self.scoped:
                ours, theirs = ["org_id", name], ["org_id", "id"]
            elif table.endswith(".t0") and not rule:
                ours, theirs = ["id", name], ["org_id", "id"]
        self.sql.append(
            f"alter table {table} add {name} {self.ids[target]} {rule}, add foreign key "
            f"({', '.join(ours)}) references {target} ({', '.join(theirs)}) {timing}"
        )
        self.keys.append((table, target, name, bool(rule)))


SUITE = """
import json, pathlib, pytest

SCHEMAS = json.loads(pathlib.Path("schemas.json").read_text())
each_schema = pytest.mark.parametrize("name", SCHEMAS)
seen = {}

def graph_of(factory, name, **options):
    others = [table for other in SCHEMAS if other != name for table in SCHEMAS[other]["tables"]]
    return factory.graph(tenant_table=SCHEMAS[name]["tables"][0], skip=others, **options)

def stored(db, name):
    return {t: db.value(f"select array_agg(t::text order by t::text) from {t} t") for t in SCHEMAS[name]["tables"]}

@each_schema
def test_no_row_points_across_tenants(factory, db, name):
    graph, tables = graph_of(factory, name), SCHEMAS[name]["tables"]
    seen[name] = stored(db, name)
    assert {table: len(rows) for table, rows in seen[name].items()} == graph.counts
    owned = {tables[0]}
    for _ in tables:
        owned |= {child for child, parent, *_ in SCHEMAS[name]["keys"] if parent in owned}
    assert {table for table in tables if graph.rows(table, 0) and graph.rows(table, 1)} == owned
    owner = {(table, row.id): n for table in owned for n in (0, 1) for row in graph.rows(table, n)}
    for child, parent, column, _ in SCHEMAS[name]["keys"]:
        for row in db.sql(f"select id, {column} as parent, gone from {child}"):
            assert row.gone is None
            if parent in owned and row.parent is not None:
                assert owner[child, row.id] == owner[parent, row.parent]

@each_schema
def test_the_same_bytes_and_then_more(factory, db, name):
    first = graph_of(factory, name)
    assert stored(db, name) == seen[name]
    second = graph_of(factory, name, tenants=3, per_table=1 + int(name[1:]) % 4, beside=first)
    for table, rows in stored(db, name).items():
        assert len(rows) == first.counts[table] + second.counts[table]
        assert factory.create(table).id not in [row.id for row in first.rows(table)]

@each_schema
def test_create(factory, db, name):
    for table in reversed(SCHEMAS[name]["tables"]):
        rows = [factory.create(table), *factory.create_list(table, 4)]
        assert {row.id for row in rows} <= {row.id for row in db.sql(f"select id from {table}")}
        assert len({row.id for row in rows}) == 5
"""


def test_generated_schemas(project):
    schemas = [Schema(seed) for seed in SEEDS]
    project.schema(TYPES + "".join(f"{sql};\n" for schema in schemas for sql in schema.sql))
    described = {each.name: {"tables": list(each.ids), "keys": each.keys} for each in schemas}
    project.write("schemas.json", json.dumps(described))
    project.write("test_it.py", SUITE)
    project.pytest("--tb=short").expect(passed=3 * len(SEEDS))
