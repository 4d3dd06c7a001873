"""Each fault is planted, seen, and mended by its own fix."""

import re
import sys
from pathlib import Path

import psycopg
import pytest
import stand_in

MARKS = "[tool.hermetic.verify.drift]\n"


def drift(project, **variables):
    run = project.hermetic("verify", "--only", "drift", "--json", **variables)
    [step] = [each for each in run.json["data"]["steps"] if each["name"] == "drift"]
    assert bool(run.status) == (step["status"] == "failed"), run.output
    return step, run.json["findings"]


def by_code(findings, code):
    return [finding for finding in findings if finding["code"] == code]


def trips(findings):
    return {
        each["cause"].split()[0]: each["cause"]
        for each in by_code(findings, "X_MIGRATION_IRREVERSIBLE")
    }


def mark(project, *findings):
    lines = [each["fix"].partition("write: ")[2] for each in findings]
    with (project.root / "pyproject.toml").open("a") as file:
        file.write(MARKS + "\n".join(lines) + "\n")


def follow(project, fix):
    """In a test, so that the command has a database."""
    project.write(
        "fix.py",
        f"import subprocess\ndef test_it(): subprocess.run({fix!r}, shell=True, check=True)",
    )
    path = f"{Path(sys.executable).parent}:{project.environment['PATH']}"
    project.pytest("fix.py", PATH=path).expect(passed=1)


def revision(project, name, parent, up, down):
    project.write(
        f"migrations/versions/{name}.py",
        f"from alembic import op\nrevision, down_revision = {name!r}, {parent!r}\n"
        f"def upgrade(): op.execute({up!r})\ndef downgrade(): op.execute({down!r})\n",
    )


def alembic(project, postgres="18", models="None"):
    project.configure(f'[tool.hermetic.database]\nmigrate = "alembic"\npostgres = "{postgres}"\n')
    project.write(
        "alembic.ini",
        "[alembic]\nscript_location = migrations\npath_separator = os\nprepend_sys_path = .\n",
    )
    project.write(
        "migrations/script.py.mako",
        """\
        import sqlalchemy as sa
        from alembic import op
        revision, down_revision = ${repr(up_revision)}, ${repr(down_revision)}
        def upgrade():
            ${upgrades or "pass"}
        def downgrade():
            ${downgrades or "pass"}
        """,
    )
    project.write(
        "migrations/env.py",
        f"""\
        import os
        import sqlalchemy as sa
        from alembic import context
        url = sa.make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg")
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
            context.configure(connection, target_metadata={models})
            with context.begin_transaction():
                context.run_migrations()
        """,
    )


# What goes up, an incomplete way down, the rest of the way, and what is said of it.
HALVES = [
    (
        "create type mood as enum ('ok'); create table a (m mood)",
        "drop table a", "drop type mood", "left over: type public.mood enum ('ok')",
    ),
    (
        "alter table t add c int; create index i on t (id); create unique index j on t (n)",
        "drop index j", "drop index i; alter table t drop c", "left over: column public.t.c integer",
    ),
    ("create index k on t (id)", "select 1", "drop index k", "left over: index on public.t btree (id)"),
    ("alter table t alter n set not null", "select 1", "alter table t alter n drop not null", "changed: column"),
    ("drop view v", "select 1", "create view v as select 1 as one", "missing: view public.v"),
    ("create role clerk", "select 1", "drop role clerk", "going up again raised"),
    (
        "create function f() returns int return 1; alter table t enable row level security",
        "drop function f", "alter table t disable row level security", "with row security",
    ),
]  # fmt: skip


def test_each_incomplete_downgrade_is_found_and_hides_no_other(project):
    def plant(mended):
        for number, (up, down, rest, _) in enumerate(HALVES, 1):
            revision(
                project, f"r{number}", f"r{number - 1}", up, f"{down}; {rest}" if mended else down
            )

    alembic(project, postgres="14")
    first = "create table t (id serial, n int, at timestamptz default current_timestamp)"
    revision(
        project,
        "r0",
        None,
        f"{first}; create view v as select 1 as one",
        "drop view v; drop table t",
    )
    revision(project, "last", f"r{len(HALVES)}", "select 1", "select 1 / 0")
    plant(mended=False)
    _, findings = drift(project)
    found = trips(findings)
    assert len(found) == len(findings) == len(HALVES) + 1, findings
    for number, (*_, said) in enumerate(HALVES, 1):
        assert said in found[f"r{number}"]
    assert "going down raised" in found["last"]
    assert findings[0]["at"] == "migrations/versions/r1.py"
    plant(mended=True)
    mark(project, findings[-1])
    step, findings = drift(project)
    assert (step["status"], findings) == ("passed", [])
    assert step["note"] == "8 of 9 migrations reversible, no models to compare"


def test_alembics_heads_and_models(project):
    alembic(project, models='__import__("models").metadata')
    models = "import sqlalchemy as sa\nmetadata = sa.MetaData()\nsa.Table('t', metadata, {})\n"
    columns = "sa.Column('id', sa.BigInteger), sa.Column('n', sa.Text, index=True)"
    project.write("models.py", models.format(columns))
    revision(project, "a", None, "create table t (id int)", "drop table t")
    for name in "bc":
        revision(project, name, "a", "select 1", "select 1")
    heads, found = drift(project)[1]
    assert heads["code"] == "X_MIGRATION_HEADS"
    assert found["code"] == "X_DB_DRIFT"
    for said in (
        "add column t.n",
        "modify type of t.id: INTEGER to BIGINT",
        "add index ix_t_n on t (n)",
    ):
        assert said in found["cause"]
    follow(project, f"{heads['fix']} && {found['fix']}")
    assert drift(project)[0]["note"] == "5 of 5 migrations reversible"
    assert drift(project)[0]["note"] == "5 of 5 migrations reversible, as proven before"


def test_a_downgrade_cannot_reach_the_network(project):
    alembic(project)
    project.write(
        "migrations/versions/a.py",
        """\
        import socket
        revision, down_revision = "a", None
        def upgrade(): pass
        def downgrade():
            try:
                socket.create_connection(("vendor.test", 443), 1)
            except Exception:
                pass
        """,
    )
    [found] = drift(project)[1]
    assert "vendor.test" in found["cause"]


def migration(project, name, parent, operation):
    needs = [("shop", parent)] if parent else [("contenttypes", "0002_remove_content_type_name")]
    project.write(
        f"shop/migrations/{name}.py",
        "from django.db import migrations as m, models\nfrom shop import data\n"
        f"class Migration(m.Migration):\n    dependencies = {needs}\n    operations = [{operation}]\n",
    )


def django(project, aliases):
    project.write(
        "manage.py",
        """\
        import os
        from django.core.management import execute_from_command_line
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        execute_from_command_line()
        """,
    )
    project.write(
        "settings.py",
        f"""\
        INSTALLED_APPS = ["django.contrib.contenttypes", "shop"]
        DATABASES = {{n: {{"ENGINE": "django.db.backends.postgresql", "NAME": n}} for n in {aliases}}}
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
        """,
    )
    for name in ("__init__.py", "migrations/__init__.py"):
        project.write(f"shop/{name}", "")
    project.write("shop/data.py", "def back(apps, editor): pass\n")


def test_django(project):
    project.configure('[tool.hermetic.database]\nmigrate = "django"\n')
    django(project, ["default"])
    models = "from django.db import models\nclass Item(models.Model):\n    n = models.TextField(null=True)\n"
    project.write("shop/models.py", models)
    migration(
        project,
        "0001_a",
        None,
        "m.CreateModel('Item', [('id', models.AutoField(primary_key=True))])",
    )
    migration(project, "0002_b", "0001_a", "m.RunSQL('create index i on shop_item (id)', '')")
    migration(project, "0003_c", "0002_b", "m.RunPython(m.RunPython.noop, data.back)")
    migration(project, "0004_d", "0003_c", "m.RunSQL('select 1')")
    migration(project, "0004_e", "0003_c", "")
    _, findings = drift(project)
    [heads], found = by_code(findings, "X_MIGRATION_HEADS"), trips(findings)
    assert list(found) == ["shop.0002_b", "shop.0004_d"]
    assert "left over: index on public.shop_item" in found["shop.0002_b"]
    assert "RunSQL has no reverse" in found["shop.0004_d"]

    def manage(fix):
        run = project.run([sys.executable, *fix.split()[1:], "--noinput"], PGHOST=str(project.root))
        assert run.status == 0, run.output

    manage(heads["fix"])
    migration(
        project, "0002_b", "0001_a", "m.RunSQL('create index i on shop_item (id)', 'drop index i')"
    )
    mark(project, findings[-1])
    [found] = drift(project)[1]
    assert (found["code"], found["at"]) == ("X_DB_DRIFT", "shop/models.py")
    assert "shop: Add field n to item" in found["cause"]
    manage(found["fix"])
    assert drift(project)[0]["note"] == "6 of 7 migrations reversible"

    project.write("shop/models.py", models + "    m = models.TextField(null=True)\n")
    step, [found] = drift(project)
    assert "Add field m" in found["cause"]
    assert "as proven before" in step["note"]

    project.write("shop/models.py", models)
    project.write("shop/data.py", "def back(apps, editor): raise ValueError('no way back')\n")
    toml = project.root / "pyproject.toml"
    toml.write_text(
        toml.read_text() + 'irreversible."shop.0001_a" = "x"\nirreversible."shop.0003" = "x"\n'
    )
    findings = drift(project)[1]
    assert "ValueError: no way back" in trips(findings)["shop.0003_c"]
    cleanly, gone = by_code(findings, "X_MIGRATION_MARK_STALE")
    assert "down and up cleanly" in cleanly["cause"]
    assert '"shop.0003_c"?' in gone["fix"]


def test_nothing_to_check_is_skipped_and_a_blank_mark_is_red(project):
    project.schema("create table t ()")
    step, _ = drift(project)
    assert (step["status"], step["note"]) == (
        "skipped",
        "db: SQL files have no models and no way down",
    )
    project.configure(f'{MARKS}irreversible = {{ a = " " }}\n')
    run = project.hermetic("verify", "--only", "drift")
    assert run.status
    assert re.search("X_CONFIG_INVALID: .*irreversible.a needs a reason", run.output)


def test_a_downgrade_cannot_reach_the_server_of_test_database_url(project):
    alembic(project)
    env = project.root / "migrations/env.py"
    env.write_text(env.read_text().replace("DATABASE_URL", "TEST_DATABASE_URL"))
    create = "do $$ begin create role clerk; exception when duplicate_object then null; end $$"
    revision(project, "a", None, create, "drop role clerk")
    roles = "select oid from pg_roles where rolname = 'clerk'"
    with stand_in.running("18") as server, psycopg.connect(server.url(), autocommit=True) as theirs:
        theirs.execute("create role clerk")
        before = theirs.execute(roles).fetchall()
        step, findings = drift(project, TEST_DATABASE_URL=server.url())
        assert (step["status"], findings) == ("passed", [])
        revision(project, "b", "a", "select 1 / 0", "select 1")
        [found] = drift(project, TEST_DATABASE_URL=server.url())[1]
        assert "a private server even with TEST_DATABASE_URL" in found["cause"]
        assert theirs.execute(roles).fetchall() == before


@pytest.mark.in_full
def test_each_of_two_databases_is_walked(project):
    project.configure(
        '[tool.hermetic.database]\nmigrate = "django"\n'
        '[tool.hermetic.databases.audit]\nmigrate = "django"\n'
    )
    django(project, ["default", "audit"])
    only_audit = "lambda apps, editor: 1 / (editor.connection.alias != 'audit')"
    migration(project, "0001_a", None, f"m.RunPython(m.RunPython.noop, {only_audit})")
    project.write("shop/models.py", "from django.db import models\nclass A(models.Model): pass\n")
    drifted, found = drift(project)[1]
    assert drifted["code"] == "X_DB_DRIFT"
    assert found["cause"].startswith("shop.0001_a is not reversible on audit: going down raised")
