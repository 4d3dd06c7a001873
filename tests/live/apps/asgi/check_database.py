import random

import psycopg
import pytest

import hermetic

ODD = '"Odd: one"'


def raises(code, saying=""):
    return pytest.raises(hermetic.HermeticError, match=f"(?s)^{code}:.*{saying}")


def told(feed):
    return [(patch.kind, *patch.row.values()) for patch in feed.patches()]


def test_a_channel_hears_each_commit_and_no_rollback(subscribe, db, network):
    heard = subscribe.channel("notes")
    with psycopg.connect() as connection:
        connection.execute("select pg_notify('notes', 'never')")
        connection.rollback()
    db.sql("insert into notes (org) select 1 from generate_series(1, 300)")
    assert heard.receive() == {"id": 1}
    assert [row.id for row in heard.rows()] == list(range(1, 301))
    network.drop()
    db.sql("notify notes, 'lost'")
    network.online()
    db.sql("notify notes, 'back'")
    assert heard.messages[300:] == ["back"]
    with raises("X_INVARIANT", "63 bytes"):
        subscribe.channel("n" * 64)


def test_values_are_those_of_a_query(subscribe, db):
    feed = subscribe.table("Odd: one")
    db.sql(
        f"""insert into {ODD} values (1, %s, repeat('x', 9000), now(), 1.50, true, '{{"a": [1]}}',
        '{{a,"b c"}}', '\\x00ff', '101', gen_random_uuid(), 'calm', 0.1, '1 day', 'a')""",
        "it's\n a[text]:'b' \\ null é",
    )
    db.sql(f"insert into {ODD} values (2, ''), (3, 'null'), (4, 'unchanged-toast-datum')")
    db.sql(f'update {ODD} set "k ""ey" = 5, ok = false where ok')
    assert db.sql(f"select * from {ODD} order by 1") == feed.rows()
    last = feed.patches()[-1]
    assert (last.kind, last.before.ok, last.row.big) == ("update", True, "x" * 9000)
    db.sql(f"delete from {ODD} where not ok")
    assert feed.patches()[-1].row == last.row


def test_any_writes_leave_the_rows_of_the_table(subscribe, db):
    db.sql("insert into alike values (1, null), (1, null), (null, null)")
    feed, draw = subscribe.table("alike"), random.Random(3)
    for turn in range(60):
        a, b = draw.choice([1, 2, None]), draw.choice(["x", None])
        change = draw.choice(
            [
                "insert into alike values (%s, %s)",
                "update alike set a = %s where b is not distinct from %s",
                "delete from alike where a is not distinct from %s and b is not distinct from %s",
            ]
        )
        db.sql(change, a, b)
        if turn % 6 == 5:
            held = [tuple(row.values()) for row in feed.rows()]
            assert sorted(held, key=str) == sorted(map(tuple, db.sql("table alike")), key=str)


def test_partitions_truncation_and_several_tables(subscribe, db):
    feed = subscribe.table("parts", "public.alike")
    db.sql("insert into parts values (1); update parts set id = 11; truncate parts, alike")
    assert told(feed) == [("insert", 1), ("delete", 1), ("insert", 11), ("delete", 11)]
    assert {patch.table for patch in feed.patches()} == {"parts"}


def test_only_commits_count_even_those_that_do_not_wait(subscribe):
    feed = subscribe.table("parts")
    start = feed.lsn()
    with psycopg.connect() as connection:
        connection.execute("insert into parts values (1)")
        assert (feed.patches(), feed.lsn()) == ([], start)
        connection.rollback()
        connection.execute("set synchronous_commit = off; insert into parts values (2)")
        connection.commit()
        assert told(feed) == [("insert", 2)]
    assert feed.lsn() > start


def test_a_drop_resumes_and_a_clean_close_starts_anew(subscribe, db, network):
    feed = subscribe.table("parts")
    network.drop()
    db.sql("insert into parts values (1)")
    assert feed.rows() == []
    network.online()
    assert (told(feed), feed.snapshots()) == ([("insert", 1)], [[]])
    network.offline()
    db.sql("insert into parts values (2)")
    network.online()
    assert (told(feed), feed.snapshots()) == ([("insert", 1)], [[], [{"id": 1}, {"id": 2}]])


def test_an_undo_is_no_patch(subscribe, db):
    feed = subscribe.table("parts")
    assert (feed.rows(), feed.patches()) == ([], [])
    with db.checkpoint():
        db.sql("insert into parts values (1)")
    db.sql("insert into parts values (2)")
    assert (told(feed), feed.rows()) == ([("insert", 1), ("insert", 2)], [{"id": 2}])


@pytest.mark.parametrize(
    ("name", "saying"),
    [("note", 'mean "notes"'), ("keyless", "identity full"), ("fleeting", "set logged")],
)
def test_tables_that_cannot_be_followed(subscribe, name, saying):
    with raises("X_LIVE_TABLE_UNAVAILABLE", saying):
        subscribe.table(name)


def test_an_open_transaction_holds_up_the_slot(subscribe):
    subscribe.timeout = 0.05
    with psycopg.connect() as connection:
        connection.execute("insert into parts values (1)")
        with raises("X_LIVE_TABLE_UNAVAILABLE", "commit it first"):
            subscribe.table("parts")


def test_slots_run_out(subscribe):
    for _ in range(10):
        subscribe.table("parts")
    with raises("X_LIVE_TABLE_UNAVAILABLE", "several tables"):
        subscribe.table("parts")


def test_a_new_column_is_not_passed_over(subscribe, db):
    feed = subscribe.table("alike")
    with psycopg.connect() as connection:
        connection.execute("alter table alike add c int; insert into alike values (1)")
        connection.execute("alter table alike drop c")
    for _ in range(2):
        with raises("X_LIVE_TABLE_UNAVAILABLE", "columns"):
            feed.rows()


@pytest.fixture(autouse=True)
def no_slot_is_left(db):
    yield
    assert db.sql("select * from pg_replication_slots") == []


def test_a_database_that_is_not_there(subscribe):
    with raises("X_TEST_FIXTURE_UNAVAILABLE", "databases.other"):
        subscribe.table("notes", database="other")
