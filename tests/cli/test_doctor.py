import codecs
import sys

POLICY = """
create role app;
create table notes (org text);
insert into notes values ('ours'), ('theirs');
grant select on notes to app;
create policy own_org on notes using (org = 'ours');
"""
ENABLED = POLICY + "alter table notes enable row level security;\n"
SUITE = "def test_hidden(db): assert db.value('select count(*) from notes') == 1"


def test_a_healthy_project(project, as_json):
    project.schema("create table a (); create schema s; create table s.b ();", postgres="18")
    run = project.hermetic("doctor")
    assert (run.status, "2 tables, as hermetic" in run.stdout) == (0, True), run.output
    [database] = as_json("doctor")["data"]["databases"]
    assert str(database.pop("postgres")).startswith("18")
    assert database == {
        "name": "db",
        "server": "private",
        "template": "template reused",
        "role": "hermetic",
        "tables": 2,
    }


def test_a_project_without_a_database(project, as_json):
    project.configure("[tool.hermetic]")
    output = project.hermetic("doctor", CHROME_PATH="no-such-browser").stdout
    assert "database: skipped" in output
    assert "browser: none, as CHROME_PATH is no-such-browser" in output
    project.environment["CHROME_PATH"] = sys.executable
    data = as_json("doctor")["data"]
    assert (data["databases"], data["browser"]) == ([], sys.executable)


def test_following_each_fix_puts_a_policy_in_force(project, as_json):
    schema = POLICY
    project.write("test_policy.py", SUITE)
    for why in ("row security is off", "it owns the table"):
        project.schema(schema)
        [finding] = as_json("doctor", status=1)["findings"]
        assert (finding["code"], finding["at"]) == ("X_DB_POLICY_EXEMPT", "public.notes")
        assert "own_org" in finding["cause"]
        assert why in finding["cause"]
        workers = "-n1" if "owns" in why else "-n0"
        assert finding["cause"] in project.pytest(workers).expect(failed=1).stdout
        schema += finding["fix"] + "\n"
    project.schema(schema)
    assert as_json("doctor")["ok"]
    assert "row security" not in project.pytest().expect(passed=1).stdout


def test_a_superuser_is_told_to_name_the_production_role(project):
    project.write("test_policy.py", SUITE)
    project.schema(ENABLED, 'role = "superuser"')
    run = project.hermetic("doctor").refused("X_DB_POLICY_EXEMPT")
    assert (run.status, "set role = " in run.stderr) == (1, True)
    project.schema(ENABLED, 'role = "app"')
    assert project.hermetic("doctor").status == 0
    project.pytest().expect(passed=1)


def test_a_pattern_that_matches_no_file_is_bad_configuration(project):
    project.configure('[tool.hermetic.database]\nmigrate = { sql = "db/*.sql" }')
    assert project.hermetic("doctor").refused("X_CONFIG_INVALID").status == 2


def test_a_migration_as_windows_saves_it(project, as_json):
    project.schema("")
    path, sql = project.root / "schema.sql", "CREATE TABLE café (\r\n  id int\r\n);\r\n"
    path.write_bytes(codecs.BOM_UTF8 + sql.encode())
    assert as_json("doctor")["data"]["databases"][0]["tables"] == 1
    path.write_bytes(sql.encode("utf-16"))
    [finding] = as_json("doctor", status=1)["findings"]
    assert (finding["at"], "UTF-16" in finding["cause"]) == (str(path), True)
