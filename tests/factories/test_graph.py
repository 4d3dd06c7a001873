"""The seed graph's promises, one by one."""

SCHEMA = """
create type size as enum ('s', 'm', 'l', 'xl');
create table django_migrations (id serial primary key);
create table stock (id serial primary key);
create table phones (id serial primary key, stock_id int not null unique references stock);
create table sizes (size size primary key);
create table orgs (id uuid primary key default gen_random_uuid(), name text not null);
create table users (
    id serial primary key, org_id uuid not null references orgs, email text not null, bio text,
    phone_id int not null unique references phones, removed_by int references users, removed_for text);
create unique index on users (email) where removed_by is null and removed_for is null;
create table settings (org_id uuid primary key references orgs);
create table shirts (org_id uuid not null references orgs, size size not null constraint one_each unique);
create table notes (id serial primary key, user_id int not null references users, last_id int);
create table ledger (id serial primary key, note_id int references notes);
alter table notes add foreign key (last_id) references ledger;
create table audits (id serial primary key, case_id int);
create table cases (id serial primary key, audit_id int references audits);
alter table audits add foreign key (case_id) references cases;
create function refuse() returns trigger language plpgsql as $$ begin raise 'not allowed'; end $$;
create trigger append_only before update on ledger for each row execute function refuse();
create trigger append_only before update on cases for each row execute function refuse();
create table friends (
    a_id int not null references users, b_id int not null references users, check (a_id < b_id));
create table links (id serial primary key, next_id int not null unique references links);
create table vetted (word text not null);
create function vet() returns trigger language plpgsql as
    $$ begin if new.word = 'bad' then raise 'a bad word'; end if; return new; end $$;
create constraint trigger vet after insert on vetted initially deferred for each row execute function vet();
"""
SUITE = """
import pytest
from hermetic import Factory, HermeticError

def test_counts(factory, db):
    graph = factory.plan()
    assert db.changes() == [] and graph.tenant_table == "orgs"
    with pytest.raises(HermeticError, match="NOT_PERSISTED"):
        graph.rows("orgs")
    assert graph.order.index("orgs") < graph.order.index("users") < graph.order.index("notes")
    assert graph.write().write().counts == {
        "orgs": 2, "settings": 2, "shirts": 4, "sizes": 3, "audits": 3, "cases": 3, "links": 3, "vetted": 3,
        **dict.fromkeys(["users", "notes", "ledger", "friends", "phones", "stock"], 6),
    }
    assert graph.counts == {table: db.value(f"select count(*) from {table}") for table in graph.order}

def test_cycles_close_around_append_only_tables(factory, db):
    factory.graph()
    assert db.value("select count(*) from notes n join ledger l on l.id = last_id and n.id = note_id") == 6
    assert db.value("select count(*) from cases c join audits a on a.id = audit_id and c.id = case_id") == 3

def test_rows_are_live(factory):
    assert {(user.removed_by, user.removed_for) for user in factory.graph().rows("users")} == {(None, None)}

def test_one_row_each_is_enough_for_two_keys(factory):
    assert factory.graph(per_table=1).counts["friends"] == 2

def test_canaries_name_one_row(factory):
    first = factory.graph(skip="shirts")
    second = factory.graph(skip=["shirts"], beside=first)
    third = factory.graph(skip=["shirts"], beside=second)
    users = [user for graph in (first, second, third) for user in graph.rows("users")]
    canaries = [canary for canary in second.canaries if canary.table == "users"]
    assert len(canaries) == 6
    for canary in canaries:
        [user] = [user for user in users if canary.token in user.email]
        assert user in second.rows("users", canary.tenant) and canary.columns == ("email", "bio")

def test_the_seed_decides(factory):
    assert factory.plan(seed=1).canaries == factory.plan(seed=1).canaries != factory.plan(seed=2).canaries

def test_factories_win_except_for_keys(factory):
    users = Factory("users", defaults=lambda c: {"email": f"u{c.n}", "id": 7, "phone_id": 7})
    rows = factory.graph(factories={"users": users}).rows("users")
    assert [(row.id, row.email) for row in rows] == [(n, f"u{n}") for n in range(1, 7)]

def test_snapshots(factory, db):
    graph = factory.graph()
    before = graph.snapshot()
    db.sql("update users set removed_for = 'spam' where id = 1")
    db.sql("delete from shirts where size = 's'")
    changed = {row: bool(digest) for row, digest in graph.snapshot().items() if digest != before[row]}
    assert changed == {("users", 0): True, ("shirts", 0): False}

@pytest.mark.parametrize("options, message", [
    ({"tenants": 5}, r'''UNSATISFIED.*one_each runs out.*Factory[(]"shirts", defaults={'size'.*skip='''),
    ({"skip": ["phones"]}, 'UNSATISFIED.*needs a row of "phones"'),
    ({"factories": {"vetted": Factory("vetted", defaults={"word": "bad"})}}, "UNSATISFIED.*a bad word"),
    ({"tenant_table": "ogrs"}, "ENTITY_UNKNOWN.*write 'orgs'"),
    ({"tenants": 0}, "INVALID: tenants is 0"),
    ({"tenants": "2"}, "INVALID: tenants must be a whole number"),
    ({"per_table": 500_000}, "INVALID.*1,000,000"),
])
def test_refusals_write_nothing(factory, db, options, message):
    with pytest.raises(HermeticError, match="(?s)" + message):
        factory.graph(**options)
    assert db.changes() == []
"""


def test_the_graph(project):
    project.schema(SCHEMA)
    project.write("test_it.py", SUITE)
    project.pytest("--tb=short").expect(passed=15)
