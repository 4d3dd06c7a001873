"""Declared factories, named seeds, the seed command, and what a failure shows of a row."""

SCHEMA = """
create table orgs (id serial primary key, name text not null unique);
create table users (
    id uuid primary key default gen_random_uuid(), org_id int not null references orgs,
    name text not null, role text not null default 'member' check (role in ('member', 'admin')),
    ssn text, pin text, items int);
comment on column users.ssn is 'Sensitive: tax number';
create table posts (
    id uuid primary key, org_id int not null references orgs, author_id uuid not null references users,
    editor_id uuid references users, title text not null);
create table tags (code text primary key, uses int);
create table shops (id serial primary key, tills int not null default 0);
create table tills (id serial primary key, shop_id int not null references shops, seen int);
create function opened() returns trigger language plpgsql as $$
    begin update shops set tills = 7; return null; end $$;
create trigger opened after insert on shops for each row execute function opened();
create function look() returns trigger language plpgsql as $$
    begin new.seen = (select max(tills) from shops); return new; end $$;
create trigger look before insert on tills for each row execute function look();
"""
SEEDS = """
import os, hermetic
from hermetic import Factory

orgs = Factory("orgs", defaults=lambda c: {"name": f"Org {c.n}"})
users = Factory(
    "users", belongs_to={"org": orgs}, transient={"loud": False}, sensitive=["pin"],
    defaults=lambda c: {"id": c.uuid(), "name": "ANN" if c.loud else "ann"},
    traits={"admin": {"role": "admin", "name": "boss"}, "bob": {"name": "bob"},
            "shouting": lambda c: {"loud": True}},
)
posts = Factory("posts", defaults=lambda c: {"id": c.uuid()}, belongs_to={"author": users, "org": orgs})
calls = []

@hermetic.seed("demo")
def demo(s):
    if os.environ.get("GROWN"):
        s.create(posts, "new")
    s.create(posts.extend(after_create=lambda row, c: calls.append(row)), "post")
    s.create("tags", "tag")
    s.create("tags", uses=1)

@hermetic.seed("twice")
def twice(s):
    s.create("orgs", "a"), s.create("orgs", "a")

@hermetic.seed("own")
def own(s):
    import psycopg
    s.create("orgs")
    psycopg.connect(os.environ["APP_URL"], autocommit=True).execute("insert into tags values ('x')")
"""
SUITE = """
import os, subprocess, sys, hermetic, pytest
from hermetic import Factory, HermeticError
from seeds import calls, orgs, posts, users

def count(db, *tables):
    return [db.value(f"select count(*) from {table}") for table in tables]

def test_sequence_and_strategies(db):
    assert [orgs.build().name, orgs.with_().attributes_for().name] == ["Org 1", "Org 2"]
    built = users.build_list(2, loud=True)[0]
    assert (built.name, built.org.name, built.org_id) == ("ANN", "Org 3", None)
    assert users.attributes_for(loud=True) == {"name": "ANN"} and db.changes() == []
    assert orgs.extend().create() == db.sql("select * from orgs where name = 'Org 5'")[0]

def test_traits_compose():
    assert users.with_("admin", "bob").create().name == "bob"
    assert users.with_("bob").with_("admin").create().name == "boss"
    assert users.with_("admin").create(name="eve").name == "eve"
    assert users.with_("shouting").create().name == "ANN"
    assert users.with_("shouting").create(loud=False).name == "ann"

def test_callbacks_chain_around_the_write(db):
    log = []
    def rename(row, c):
        row.name = "edited"
        log.append(("built", *count(db, "orgs")))
    base = orgs.extend(
        has_many={"users": (users, "org")}, after_build=rename,
        after_create=lambda row, c: log.append(("created", len(row.users), *count(db, "users"))))
    org = base.extend(after_create=lambda row, c: log.append("child")).create(users=[{"name": "x"}, {}])
    assert log == [("built", 0), ("created", 2, 2), "child"]
    assert [user.name for user in org.users] == ["x", "ann"] and org == (org.id, "edited")
    assert len(base.build(users=3).users) == 3 and count(db, "orgs") == [1]

def test_a_chain_shares_its_tenant(db):
    post = posts.create()
    assert post.org_id == post.author.org_id and count(db, "orgs") == [1]
    assert posts.create(author=post.author).org_id == post.org_id
    assert posts.create(org_id=post.org_id, author__name="zed").author.org_id == post.org_id
    assert count(db, "orgs", "users") == [1, 2]
    by_table = Factory("users", belongs_to={"orgs": orgs})
    assert by_table.create(orgs=post.org).org_id == post.org_id
    edited = posts.extend(belongs_to={"editor": users}).create()
    assert edited.editor != edited.author and edited.editor.org_id == edited.org_id
    assert len({each.org_id for each in posts.create_list(30)}) == 30 and posts.create_list(0) == []

def test_id_streams(db):
    def draw(table, **more):
        return Factory(table, defaults=lambda c: {"id": c.uuid()}, **more)
    assert len({draw(table).create().id for table in ("users", "users", "posts")}) == 3
    assert draw("users", seed=7).build().id == draw("users", seed=7).build().id != draw("users", seed=8).build().id
    assert Factory("users", defaults=lambda c: {"items": c.number()}).create()["items"] > 0

def test_the_persister(db):
    def persist(row):
        return db.sql("insert into users (org_id, name) values (%s, %s) returning *", row.org_id, "own")[0]
    own = users.extend(persist=persist)
    assert own.create().name == "own" and count(db, "users") == [1]
    assert posts.extend(belongs_to={"author": own}).create().author.name == "own"
    with pytest.raises(HermeticError, match="NOT_PERSISTED"):
        users.extend(persist=lambda row: None).create()

def test_lint(db):
    hermetic.lint_factories(orgs, users, posts)
    with pytest.raises(HermeticError, match="X_TEST_FACTORY_INVALID") as raised:
        hermetic.lint_factories(users.extend(traits={"bad": {"role": "king"}, "odd": lambda c: c.lod}), "orgs")
    for said in ("with_('bad').create", "with_('odd').build", "'loud'", "a str is no"):
        assert said in raised.value.cause
    assert count(db, "orgs") == [0]

def test_mistakes_name_the_fix(factory, seed):
    for mistake, said in [
        (lambda: users.with_("admn"), "(?s)TRAIT_UNKNOWN.*bob.*write 'admin'"),
        (lambda: users.create(nmae=1), "write 'name'"),
        (lambda: Factory("usres").create(), "write 'users'"),
        (lambda: Factory("users", sensitive="pinn").create(), "write 'pin'"),
        (lambda: Factory("users", belongs_to={"ogr": orgs}).create(), "write 'org'"),
        (lambda: Factory("orgs", has_many={"users": users}), "has_many="),
        (lambda: Factory("orgs", defaults=lambda c: None).create(), "return a dict"),
        (lambda: users.create_list(-1), "whole number"),
        (lambda: users.create(org=factory.create("tags")), 'a row of "orgs"'),
        (lambda: factory.create(3), "no table's name"),
        (lambda: factory.on("other").create("orgs"), "not configured"),
        (lambda: factory.build("users", items="many"), "integer"),
        (lambda: seed("dmeo"), "write 'demo'"),
        (lambda: seed("demo").pick("pots"), "write 'post'"),
        (lambda: seed("twice"), "label 'a' twice"),
    ]:
        with pytest.raises(HermeticError, match=said):
            mistake()

def test_a_derived_list_has_each_rows_own_parents(factory, db):
    made = factory.create_list("posts", 20, title="same", author__name="amy")
    assert {(post.title, post.author.name) for post in made} == {("same", "amy")}
    assert all(post.org_id == post.author.org_id for post in made) and count(db, "orgs", "users") == [20, 20]
    assert {post.org_id for post in factory.create_list("posts", 3, org=made[0].org)} == {made[0].org_id}

def test_triggers_see_an_insert_each(factory):
    assert factory.create("tills").seen == 7

def test_a_column_added_by_the_test_is_read_back(factory, db):
    factory.create("users")
    db.sql("alter table orgs add plan text default 'free'")
    assert [factory.create("users").org.plan for _ in range(2)] == ["free"] * 2

def test_a_seed_among_other_rows(seed, db, monkeypatch):
    before = users.create()
    calls.clear()
    first = seed("demo").pick("post", "tag")
    assert first[0].author != before and orgs.create().name == "Org 3"
    with db.checkpoint():
        assert seed("demo").pick("post", "tag") == first and db.changes() == []
    assert calls == [first[0]]
    monkeypatch.setenv("GROWN", "1")
    assert seed("demo").pick("post", "tag") == first and count(db, "posts", "tags") == [2, 2]

def test_the_command(db):
    def command(*words):
        variables = os.environ | {"APP_URL": db.url}
        line = [sys.executable, "-m", "hermetic", "db", "seed", *words]
        return subprocess.run(line, env=variables, capture_output=True, text=True)
    assert command("demo").returncode == 2
    refused = command("own", "--url", db.url)
    assert refused.returncode and "nothing was written" in refused.stderr + refused.stdout
    assert db.changes() == []
    for _ in range(2):
        assert command("demo", "--url", db.url).returncode == 0
        assert count(db, "orgs", "users", "posts", "tags") == [1, 1, 1, 2]
"""
FAILING = """
from seeds import users

def secrets():
    return {"ssn": "-".join(["078", "05", "1120"]), "pin": str(4000 + 711)}

def test_rows():
    row = users.create(**secrets())
    assert row == users.create(name="other")

def test_records():
    row = users.build(**secrets())
    assert row == users.build(name="other")

def test_a_column():
    row = users.create(**secrets())
    assert row.ssn is None

def test_a_refused_row():
    users.create(**secrets(), role="king")
"""


def test_declared_factories_and_seeds(project):
    project.schema(SCHEMA)
    project.write("seeds.py", SEEDS)
    project.write("test_it.py", SUITE)
    project.write("test_failing.py", FAILING)
    output = project.pytest("-vv").expect(passed=13, failed=4).output
    assert output.count("FAILED test_failing.py") == 4, output
    assert "name: 'ann' != 'other'" in output
    assert "078-05-1120" not in output
    assert "'4711'" not in output
