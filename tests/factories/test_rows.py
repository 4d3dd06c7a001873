"""Derived factories, declared ones, seeds and the graph, on a schema with awkward rules."""

SCHEMA = r"""
create type mood as enum ('calm', 'cross');
create domain code as text check (value ~ '^[A-Z]{3}-\d{4}$');
create table orgs (id serial primary key, slug varchar(4) not null unique, owner_id int);
create table users (
    id int generated always as identity primary key, org_id int not null references orgs,
    email text not null check (email like '%@%'), ssn text, unique (org_id, id));
comment on column users.ssn is 'sensitive';
create unique index on users (lower(email));
alter table orgs add foreign key (owner_id) references users;
create table orders (
    id uuid primary key default gen_random_uuid(), org_id int not null references orgs,
    buyer_id int not null, seller_id int not null references users, code code not null unique,
    mood mood not null, price numeric(4, 2) not null check (price between 10 and 20),
    twice numeric generated always as (price * 2) stored, tags text[] not null, stay daterange not null,
    state text not null check (state in ('new', 'sent')), sent date,
    check (state <> 'sent' or sent is not null), check (buyer_id <> seller_id),
    foreign key (org_id, buyer_id) references users (org_id, id));
create table nodes (id serial primary key, root_id int not null references nodes);
create table hens (id serial primary key, egg_id int not null);
create table eggs (id serial primary key, hen_id int not null references hens deferrable);
alter table hens add foreign key (egg_id) references eggs deferrable;
create schema audit;
create table audit.events (day date not null, body jsonb not null) partition by range (day);
create table audit.old partition of audit.events for values from ('2001-01-01') to ('2001-02-01');
create table seeded (id int primary key);
insert into seeded select generate_series(1, 5000);
create table never (n int not null constraint impossible check (n > 2 and n < 1));
"""
SEEDS = """
import hermetic

@hermetic.seed("two")
def two(s):
    s.create("orders", "first", org=s.create("orgs", "acme", slug="acme"))
"""
SUITE = """
import hermetic, pytest
from hermetic import Factory, HermeticError

@pytest.mark.parametrize("table", "orgs users orders nodes hens audit.events seeded".split())
def test_any_table(factory, db, table):
    assert factory.create(table) in db.sql(f"select * from {table}")
    assert len(factory.create_list(table, 40)) == 40

def test_branches_share_a_tenant(factory, db):
    order = factory.create("orders", state="sent")
    assert order.sent and order.twice == 2 * order.price and order.buyer != order.seller
    factory.create("orders", seller=order.seller)
    assert db.value("select count(*) from orgs") == 1

def test_errors_name_the_fix(factory):
    with pytest.raises(HermeticError, match=r"(?s)UNSATISFIED.*impossible.*n=[.]"):
        factory.create("never")
    with pytest.raises(HermeticError, match="write 'orders'"):
        factory.create("ordres")
    with pytest.raises(HermeticError, match="write 'slug'"):
        factory.create("orgs", slgu="a")

def test_build_and_secrets(factory, db):
    assert factory.build("orders").price == 10 and set(factory.attributes_for("orgs")) == {"slug"}
    assert db.changes() == []
    user = factory.create("users", ssn="it's \\\\ 123-45")
    assert user.ssn == "it's \\\\ 123-45" and "123-45" not in repr(user)

orgs = Factory("orgs", defaults=lambda c: {"slug": f"o{c.n}"})
users = Factory(
    "users", belongs_to={"org": orgs}, traits={"staff": {"email": "a@staff"}}, transient={"loud": False},
    after_build=lambda row, c: c.loud and row.update(email=row.email.upper()),
)

def test_declared(db):
    user = users.with_("staff").create(loud=True)
    assert (user.email, user.org.slug) == ("A@STAFF", "o1")
    org = orgs.extend(has_many={"users": (users, "org")}).create(users=2)
    assert (org.slug, [each.org_id for each in org.users]) == ("o2", [org.id] * 2)
    with pytest.raises(HermeticError, match="TRAIT_UNKNOWN"):
        users.with_("staf")
    hermetic.lint_factories(orgs)
    with pytest.raises(HermeticError, match=r"with_\\('bad'\\).create"):
        hermetic.lint_factories(users.extend(traits={"bad": {"email": "none"}}))

def test_a_replayed_seed_writes_nothing(seed, db):
    first = seed("two").pick("acme", "first")
    with db.checkpoint():
        assert seed("two").pick("acme", "first") == first and db.changes() == []

def test_graph(factory, db):
    graph = factory.graph(tenant_table="orgs", skip=["never"])
    assert (len(graph.rows("orgs")), len(graph.rows("orders", tenant=1))) == (2, 3)
    assert db.value("select bool_and(o.org_id = u.org_id) from orders o join users u on u.id = seller_id")
    assert db.value("select bool_and(o.id = u.org_id) from orgs o join users u on u.id = owner_id")
    assert [c.tenant for c in graph.canaries if c.token in graph.rows("users", 1)[0].email] == [1]
    before = graph.snapshot(0), graph.snapshot(1)
    db.sql("update orders set mood = 'cross' where org_id = %s", graph.rows("orgs", 1)[0].id)
    assert graph.snapshot(0) == before[0] and graph.snapshot(1) != before[1]
    factory.graph(tenant_table="orgs", skip=["never"], beside=graph)
    assert db.value("select count(*) from orders") == 12

def test_the_command(db):
    import subprocess, sys
    command = [sys.executable, "-m", "hermetic", "db", "seed", "two"]
    assert subprocess.run(command).returncode == 2
    subprocess.run([*command, "--url", db.url], check=True)
    assert db.value("select slug from orgs") == "acme"
    subprocess.run([*command[:-1], "--generate", "--skip", "never", "--url", db.url], check=True)
    assert db.value("select count(*) from orgs") == 3

def test_a_graph_takes_in_a_table_that_the_test_made(factory, db):
    factory.create("orgs")
    db.sql("create table late (id serial primary key, org_id int not null references orgs)")
    assert factory.graph(tenant_table="orgs", skip=["never"]).rows("late")
"""


def test_rows_for_an_awkward_schema(project, major):
    project.schema(SCHEMA, postgres=major)
    project.write("seeds.py", SEEDS)
    project.write("test_it.py", SUITE)
    project.pytest("--tb=short").expect(passed=15)
