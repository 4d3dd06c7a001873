"""Run within a project by test_sweeps.py: statements that real drivers send, and what each lacks."""

import asyncio
import datetime
import enum
import re
from decimal import Decimal
from types import SimpleNamespace

import asyncpg
import pg8000.dbapi
import psycopg
import psycopg2
import pytest
from psycopg.types.json import Jsonb

import hermetic
from hermetic import sandbox
from hermetic.api.declaration import Exercise
from hermetic.api.operations import Answer, Call, Handler, Operation
from hermetic.exercise import plans, scale
from hermetic.exercise.records import Reach, Seen, Subject
from hermetic.loops.recording import recording

NOTES = "select * from notes n"
JOINED = f"{NOTES} join comments c on c.note_id = n.id"
SERVED = [
    "select * from countries",
    "select * from countries order by name",
    "select count(*) from notes",
    "select * from pg_class where relpages = 1",
    f"{NOTES} where id = 1 and title = 'a' order by made limit 5",
    f"{NOTES} where id in (1, 2) order by made limit 5",
    f"{NOTES} where org_id = 1 and title ilike '%a%' order by made limit 5",
    f"{NOTES} where org_id = 1 and title = 'a' order by made limit 1",
    f"{NOTES} where org_id = 1 order by made",
    f"{NOTES} where org_id = 1 order by id desc limit 5",
    f"{NOTES} where org_id = 1 order by random() limit 5",
    f"{NOTES} where org_id = 1 order by id + org_id limit 5",
    f"{NOTES} where id = 1 or org_id = 2",
    f"{NOTES} where id > 5 order by id limit 5",
    f"{NOTES} where made < now() order by id limit 5",
    f"{NOTES} where state = 'open'",
    f"{NOTES} where lower(slug) = 'a'",
    f"{NOTES} where labels @> '{{a}}'",
    f"{NOTES} where ctid = '(0,1)' and title = 'a'",
    f"{NOTES} where not done and made is null and title <> 'a'",
    f"{NOTES} where id <> all('{{1,2}}') and title like any('{{a,b}}') and id = org_id",
    f"{NOTES} join orgs o on o.id = n.org_id where o.id = 1 and n.title = 'a'",
    f"{NOTES} join orgs o on o.id = n.org_id where n.id = 1 and o.name = 'a'",
    f"{NOTES} join orgs o on o.id = n.org_id where n.title = 'a' or o.name = 'a'",
    f"{NOTES} left join orgs o on o.id = n.org_id and o.name = 'a'",
    f"{NOTES} join note_tags t on t.note_id = n.id where t.note_id = 1 order by made limit 5",
    f"{NOTES} join orgs o on o.id = n.org_id where n.org_id = 1 order by o.name, n.made limit 5",
    JOINED,
    f"{JOINED} where c.id = 1",
    "select * from files where note_id = 1 order by name limit 5",
    "select title, count(*) from notes where org_id = 1 group by 1 order by 1 limit 5",
    "select * from orgs o where id = 1 or exists (select from notes where org_id = o.id and title = 'a')",
    "select * from events where day = '2030-01-01'",
    "insert into countries values ('de', 'a') on conflict (code) do update set name = 'b'",
]
UNINDEXED = {
    f"{NOTES} where title = 'it''s (a) AND n.b'": "notes (title)",
    f"{NOTES} where title in ('a', 'b') order by id limit 1": "notes (title)",
    f"{NOTES} where state = 'shut'": "notes (state)",
    f"{NOTES} where upper(title) = 'A'": "notes (upper(title))",
    f"{NOTES} where title like 'a%'": "notes (title)",
    f"{NOTES} where title ilike '%a%'": "notes (title)",
    f"{NOTES} where extra @> '{{}}'": "notes (extra)",
    f"{NOTES} where extra ->> 'k' = 'a'": "notes ((extra ->> 'k'::text))",
    f"{NOTES} where id = 1 or title = 'a' or state = 'b'": "notes (title) or (state)",
    f"{NOTES} join orgs o on o.id = n.org_id where o.name = 'a'": "orgs (name)",
    f"{NOTES} where exists (select from comments where note_id = n.id) and id = 1": "comments (note_id)",
    f"{JOINED} where n.org_id = 1": "comments (note_id)",
    f"{NOTES} left join comments c on c.note_id = n.id where n.id = 1": "comments (note_id)",
    "select (select count(*) from comments where note_id = n.id) from notes n": "comments (note_id)",
    "with x as materialized (select * from notes where title = 'a') select * from x": "notes (title)",
    "select * from titled where title = 'a'": "notes (title)",
    "select * from note_tags where tag = 'a'": "note_tags (tag)",
    "select * from events where kind = 'a'": "events (kind)",
    'select * from other."Odd Name" where "The Key" = 1': 'other.Odd Name ("The Key")',
    "select * from comments where org_id = 1 order by body limit 5": "comments (org_id, body)",
    "delete from notes where made < now()": "notes (made)",
    "update comments set body = 'a' where note_id = 1 -- why; not": "comments (note_id)",
}
UNSORTED = {
    f"{NOTES} where org_id = 1 order by made desc, id limit 5": "notes (org_id, made DESC, id)",
    f"{NOTES} order by title desc nulls last limit 5 offset 5": "notes (title DESC NULLS LAST)",
    f"{NOTES} where org_id = 1 order by lower(title) limit 5 for update": "notes (org_id, lower(title))",
}


def prove(send, **declared):
    with recording() as heard:
        send()
    seen = Seen(Call(), Answer(200, {}, b""), [], list(heard), [])
    exercise = Exercise(tenants="orgs", **declared)
    world = SimpleNamespace(sandbox=sandbox.active(), exercise=exercise)
    return plans.prove(world, Subject("GET /"), Reach("reached", seen=seen))


def keys(verdict):
    return [finding.meta["key"] for finding in verdict.findings]


@pytest.fixture
def run(db):
    with psycopg.connect(db.url, autocommit=True) as connection:
        yield lambda *statement, **declared: prove(
            lambda: connection.execute(*statement), **declared
        )


def test_what_an_index_serves_or_none_could_is_green(run):
    verdicts = {sql: run(sql) for sql in SERVED}
    assert {sql: keys(v) for sql, v in verdicts.items() if v.status != "indexed"} == {}


def test_each_lack_is_named(run):
    for code, cases in (("X_QUERY_UNINDEXED", UNINDEXED), ("X_QUERY_SORT_UNSERVED", UNSORTED)):
        found = {sql: [(f.code, f.meta["key"]) for f in run(sql).findings] for sql in cases}
        assert found == {sql: [(code, key)] for sql, key in cases.items()}


def test_a_condition_that_no_index_can_serve_gets_a_rewrite(run):
    (finding,) = run(f"{NOTES} where id::text = '1'").findings
    assert finding.fix.startswith("compare id itself")
    assert finding.at.rpartition(":")[0] == __file__


def test_each_driver_and_its_parameters(db, run):
    class State(enum.Enum):
        open = 1

    def by_asyncpg(sql, *params):
        async def send():
            connection = await asyncpg.connect(db.url)
            await connection.fetch(sql, *params)
            await connection.close()

        return prove(lambda: asyncio.run(send()))

    def by(connection, *statement):
        verdict = prove(lambda: connection.cursor().execute(*statement))
        connection.close()
        return verdict

    now = datetime.datetime.now(datetime.UTC)
    at = psycopg.conninfo.conninfo_to_dict(db.url)
    native = pg8000.dbapi.connect(database=at.pop("dbname"), **at)
    verdicts = [
        run(f"{NOTES} where title = %s and id %% 2 = %s and done = %s", ["a'\\", -1, True]),
        run(f"{NOTES} where title = %(t)s and (%(n)s::int is null or %(t)s = '')", {"t": "", "n": None}),
        run(f"{NOTES} where title = any(%s) and extra <> %s", [["a"], Jsonb({})]),
        run(f"{NOTES} where title = %s and made not in (%s, %s)", ["a", now, now.date()]),
        by(psycopg2.connect(db.url), f"{NOTES} where title in %s and id <> %s", [("a", "b"), Decimal(1)]),
        by(native, f"{NOTES} where title = %s and slug <> '$2'", ["a"]),
        by_asyncpg(f"{NOTES} where title = $2 and id <> all($1) and slug <> $$ $1 $$", [1], "a"),
    ]  # fmt: skip
    assert [keys(verdict) for verdict in verdicts] == [["notes (title)"]] * len(verdicts)
    assert keys(run(f"{NOTES} where made < now() - %s", [now - now])) == ["notes (made)"]
    expiry = run("delete from notes where made <= now() - %(age)s", {"age": now - now})
    assert keys(expiry) == ["notes (made)"]
    assert keys(run(f"{NOTES} where state = %s", [State.open])) == []
    assert keys(by_asyncpg(f"{NOTES} where state = $1", "open")) == []
    assert keys(by_asyncpg(f"{NOTES} where state = $1", "shut")) == ["notes (state)"]


def test_nothing_is_run_and_each_statement_is_planned_once(db, run, monkeypatch):
    db.sql("insert into countries values ('fr', '')")
    bump = "update countries set name = name || 'x' where code = %s"
    asked, plan = [], plans.Planner.plan
    monkeypatch.setattr(plans.Planner, "plan", lambda *args: asked.append(args) or plan(*args))
    assert [run(bump, [code]).details["planned"] for code in ("fr", "de")] == [1, 1]
    assert run("select 1 from notes; commit; " + bump % "'fr'").status == "unproven"
    assert (db.value("select name from countries"), len(asked)) == ("xx", 1)


def test_what_cannot_be_planned_is_not_red(run):
    run("create temp table mine (n int)")
    assert run("select * from mine where n = 1").status == "unproven"
    assert run(f"{NOTES} where title = '{'a' * plans.LONGEST}'").status == "unproven"
    assert plans.prove(None, Subject("GET /"), Reach("unreached")).status == "unproven"


def test_row_security_is_planned_with_the_apps_setting(run):
    run("set app.org = '1'")
    assert keys(run("select * from secrets")) == ["secrets (org_id)"]


def test_growth(db):
    def counts(times, sql="select * from notes where id = 1", status=200):
        with psycopg.connect(db.url) as connection, recording() as heard:
            get_response = connection.execute
            for _ in range(times):
                get_response(sql)
        return scale.counts(Seen(Call(), Answer(status, {}, b""), [], list(heard), []))

    subject = Subject("GET /", Operation("GET", "/", handler=Handler(keys.__code__)))
    (finding,) = scale.judge(subject, counts(0), counts(3)).findings
    assert finding.at == f"{__file__}:{keys.__code__.co_firstlineno}"
    assert (finding.meta["key"], "id = any(" in finding.fix) == ("reads notes by id", True)
    assert scale.judge(Subject("job:a"), counts(1), counts(4)).findings[0].at is None
    page = "insert into note_tags select * from (values (1, 'a'), (1, 'b')) v where false"
    for at_2, at_8, status in [
        (counts(6), counts(6), "flat"),
        (counts(1), counts(2), "flat"),
        (counts(1, "select 1"), counts(4, "select 1"), "flat"),
        (counts(1, page), counts(4, page), "flat"),
        (counts(2), counts(8, status=404), "unproven"),
        (scale.counts(None), counts(8), "unproven"),
    ]:
        assert scale.judge(subject, at_2, at_8).status == status


def test_excuses(run):
    sql = f"{NOTES} where title = 'a'"
    with hermetic.expected_seq_scan("an export"):
        assert keys(run(sql)) == []
    assert keys(hermetic.expected_seq_scan("an export")(run)(sql)) == []
    assert keys(run(sql, seq_scans={"notes": "small"})) == []
    with hermetic.expected_query_loop("another matter"):
        assert keys(run(sql)) == ["notes (title)"]
    with pytest.raises(hermetic.HermeticError, match='did you mean "notes"'):
        run(sql, seq_scans={"note": "small"})
    with pytest.raises(hermetic.HermeticError, match="needs a reason"):
        hermetic.expected_seq_scan(" ")


def test_each_fix_alone_turns_its_finding_green(db, run):
    listing = "select indexrelid::regclass::text from pg_index"
    before = {row[0] for row in db.sql(listing)}
    for sql in UNINDEXED | UNSORTED:
        (finding,) = run(sql).findings
        for statement in re.findall(r"create [^;]*", finding.fix):
            db.sql(statement)
        plans._sweeps.clear()
        assert run(sql).status == "indexed", finding
        for name in sorted({row[0] for row in db.sql(listing)} - before, key=len):
            db.sql(f"drop index if exists {name}")
        plans._sweeps.clear()
