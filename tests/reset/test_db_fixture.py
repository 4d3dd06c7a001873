"""db.sql, db.changes, the report of a failed test, and --keep-db."""


def test_statements_and_rows(notes):
    notes.write(
        "test_it.py",
        """
        import datetime, decimal, pickle, uuid
        import hermetic, psycopg, pytest

        def test_rows(db):
            [row] = db.sql("select id, name, 1 as count, 2 as keys from roles where id = %s", 1)
            assert (row.name, row["name"], row[1], row.count, row.keys) == ("owner",) * 3 + (1, 2)
            [row] = db.sql("table roles limit 1")
            assert row == (1, "owner") and row == dict(row) == {"id": 1, "name": "owner"}
            assert pickle.loads(pickle.dumps(row)) == row
            with pytest.raises(AttributeError, match="only id, name"):
                row.nam
            assert db.value("select 1 where false") is None
            assert db.sql("update roles set name = name") == []

        @pytest.mark.parametrize("value", [
            1, 2**40, 2**70, 1.5, True, None, b"\\0", "'; drop table users; --%s", uuid.uuid4(),
            decimal.Decimal("1.10"), datetime.date(2030, 1, 7), datetime.timedelta(days=2),
            datetime.datetime(2030, 1, 7, 9), datetime.datetime(2030, 1, 7, tzinfo=datetime.UTC),
        ], ids=type)
        def test_values_come_back(db, value):
            assert db.value("select %s", value) == value

        def test_percent_signs_and_containers(db):
            assert db.value("select 'a%'") == db.value("select %s || '%%'", "a") == "a%"
            assert db.value("select count(*) from roles where id = any(%s)", [1, 2]) == 2
            assert db.value("select %s::jsonb", {"a": [1]}) == {"a": [1]}
            assert db.value("select '0044-03-15 BC'::date") == "0044-03-15 BC"

        def test_errors_are_coded(db):
            with pytest.raises(hermetic.HermeticError) as caught:
                db.sql("insert into roles (name) values (%s)", "owner")
            assert caught.value.code == "X_DB_QUERY_FAILED"
            assert caught.value.meta["sqlstate"] == "23505"
            with pytest.raises(hermetic.HermeticError, match="has 2 %s and was given 1"):
                db.sql("select %s, %s", 1)

        def test_a_table_altered_by_another_connection(db):
            assert len(db.sql("select * from roles where id = %s", 1)[0]) == 2
            with psycopg.connect() as other:
                other.execute("alter table roles add x integer")
            assert len(db.sql("select * from roles where id = %s", 1)[0]) == 3

        @pytest.mark.parametrize("again", range(2))
        def test_session_state_ends_with_the_test(db, again):
            assert db.value("select current_setting('app.tenant', true)") is None
            db.sql("select set_config('app.tenant', '1', false)")
            db.sql("begin")
            assert db.value("insert into users default values returning id") == 1
        """.replace("ids=type", "ids=lambda value: type(value).__name__"),
    )
    notes.pytest().expect(passed=20)


def test_changes_are_net(project, major):
    project.schema(
        """
        create schema billing;
        create table billing.plans (code text primary key, seats integer, tags text[]);
        insert into billing.plans values ('a', 1, '{x}'), ('b', 2, null), ('c', 3, null);
        create table log (line text) ;
        create table events (day integer primary key) partition by range (day);
        create table events_all partition of events default;
        """,
        postgres=major,
    )
    project.write(
        "test_it.py",
        """
        def test_it(db):
            assert db.changes() == []
            db.sql('''
                update billing.plans set seats = seats + 1;
                update billing.plans set seats = 3 where code = 'c';
                delete from billing.plans where code = 'b';
                insert into billing.plans values ('d', 4), ('e', 5);
                delete from billing.plans where code = 'e';
                insert into log values ('twice'), ('twice');
                insert into events values (1);
            ''')
            plan = lambda *values: dict(zip(("code", "seats", "tags"), values))
            assert [(c.table, c.kind, c.before, c.after) for c in db.changes()] == [
                ("billing.plans", "update", plan("a", 1, ["x"]), plan("a", 2, ["x"])),
                ("billing.plans", "delete", plan("b", 2, None), None),
                ("billing.plans", "insert", None, plan("d", 4, None)),
                ("events", "insert", None, {"day": 1}),
                ("log", "insert", None, {"line": "twice"}),
                ("log", "insert", None, {"line": "twice"}),
            ]

        def test_odd_names(db):
            db.sql('create table "a{b} hermetic.c" ("x{0}" integer)')
            db.sql('insert into "a{b} hermetic.c" values (1)')
            assert [(c.table, c.after) for c in db.changes()] == [("a{b} hermetic.c", {"x{0}": 1})]
        """,
    )
    project.pytest().expect(passed=2)


def test_a_failed_tests_report_shows_its_changes_and_no_secret(notes):
    notes.schema(notes.notes_schema + "create table logins (password_hash text, extra jsonb)")
    notes.write(
        "test_it.py",
        """
        import os, psycopg

        def test_fails(db):
            db.sql("update roles set name = 'boss' where id = 1")
            db.sql("insert into users (name) select 'u' || n from generate_series(1, 500) n")
            settings = {"api_key": "hunter" + "3"}
            db.sql("insert into logins values (%s, %s)", "hunter" + "2", settings)
            with open("password", "w") as file:
                file.write(os.environ["PGPASSWORD"])
            print(db.url)
            psycopg.connect(password=os.environ["PGPASSWORD"], dbname="missing")

        def test_passes(db):
            db.sql("delete from roles")
        """,
    )
    for workers in ("0", "2"):
        output = notes.pytest("-n", workers, "--showlocals").expect(passed=1, failed=1).output
        assert "update roles: id=1, name: 'owner' -> 'boss'" in output
        assert "insert users: id=20," in output
        assert "... and more in users" in output
        assert "insert logins: password_hash=***, extra={'api_key': '***'}" in output
        assert "delete roles:" not in output
        assert (notes.root / "password").read_text() not in output


def test_without_a_database_the_fixture_says_what_to_add(project):
    project.configure("[tool.hermetic]")
    project.write("test_it.py", "def test_it(db): pass\ndef test_other(): pass")
    assert "X_TEST_FIXTURE_UNAVAILABLE" in project.pytest().expect(passed=1, errors=1).stdout


def test_keep_db_stops_at_the_failure_and_the_shell_opens_it(notes):
    notes.write(
        "test_it.py",
        """
        import psycopg, pytest

        @pytest.fixture(scope="module")
        def user(db):
            db.sql("insert into users (name) values ('module')")
            yield
            db.sql("delete from users")

        def test_fails(db, user):
            db.sql("insert into users (name) values ('test')")
            with psycopg.connect() as connection:
                connection.execute("create table made ()")
            db.sql("begin; lock table users")
            assert False

        def test_never_runs():
            pass
        """,
    )
    query = ("--", "-Atc", "select string_agg(name, ' ') from users")
    assert "hermetic db shell" in notes.pytest("--keep-db").expect(failed=1).stdout
    shell = notes.hermetic("db", "shell", *query)
    assert shell.stdout == "module test\n", shell.output
    assert "test_it.py::test_fails" in shell.stderr
    assert notes.hermetic("db", "shell", "--fresh", *query).stdout == "\n"
    notes.hermetic("clean")
    assert notes.hermetic("db", "shell", *query).stdout == "\n"
    notes.pytest("--keep-db", "-n", "2", "-k", "fails").expect(failed=1)
    assert notes.hermetic("db", "shell", *query).stdout == "module test\n"
