"""Random writes to the hostile schema, and a dump that owes nothing to hermetic."""

import contextlib
import os
import re
import subprocess

import psycopg

WEIRD = '"Odd Schema"."we""ird; %s {{x}}"'
STATEMENTS = [
    "insert into parents (name) values ('n{n}')",
    "update parents set score = score + 1 where id % {k} = 0",
    "update parents set score = score where id = {k}",
    "update parents set id = id + 1000 where id = {k}",
    "update parents set name = upper(name) where id = {k}",
    "delete from parents where id = {k}",
    "insert into parents (name) values ('P{k}') on conflict (name) do update set score = 9",
    "insert into children (parent_id, amount) select id, {n} from parents limit {k}",
    "update children set amount = amount + 0.000 where id % 40 = {k}",
    "insert into children (parent_id) values (-1)",
    "truncate parents restart identity cascade",
    "truncate children",
    "insert into no_key values (1, '{{\"a\":  1}}'), (null, null)",
    "delete from no_key where ctid = (select ctid from no_key offset {k} % 4 limit 1)",
    "update no_key set n = 3 - n",
    "insert into no_columns default values",
    "delete from no_columns",
    "update paths set note = note || repeat('x', {n}) where path <@ 'a'",
    f"insert into {WEIRD} (\"a b\") values (E'{{n}}\\\\''\")')",
    f"update {WEIRD} set x = {{n}}",
    "update every_type set f8 = f8 / 3, tz = now(), iv = iv * 1.5, b = b || '\\x5c'",
    "delete from every_type where id = {k} % 2 + 1",
    "insert into events (day, note) values ({k} * 2, 'new')",
    "update events set day = (day + {k}) % 20",
    "truncate events",
    "delete from events_late where day > {k} * 2",
    "update animals set name = name || '{k}' where id = 1",
    "insert into dogs (name) values ('rex')",
    "truncate animals",
    "insert into scratch (note) values ('{n}')",
    "select nextval('scratch_id_seq')",
    "update ranks set rank = 6 - rank",
    "update slots set during = int4range(lower(during) + 100, upper(during) + 100)",
    "insert into tree (up) select max(id) from tree",
    "delete from tree",
    "insert into audited (note) values ('{n}')",
    "delete from audited where id = {k} % 3",
    "insert into append_only default values",
    "insert into published values ({k})",
    "select nextval('free')",
    "select setval('free', {n})",
    "select nextval('cached')",
    "select setval('parked', {n}, false)",
    "select setval('append_only_id_seq', {n}, {k} > 6)",
    "refresh materialized view stale",
    "refresh materialized view concurrently stale",
    "refresh materialized view stale with no data",
    "refresh materialized view unfilled",
    "select lo_from_bytea(0, 'new {n}')",
    "select lo_put(4242, {n}, 'changed')",
    "select lo_unlink(4242)",
    "create temp table if not exists mine as select {n}",
    "copy no_key from stdin",
]
OUTSIDE_TRANSACTIONS = ["vacuum full parents", "vacuum children", "vacuum full no_key"]
SESSIONS = [
    "",
    "set timezone = 'Asia/Kathmandu'; set datestyle = 'SQL, DMY'; set extra_float_digits = -10",
    "set intervalstyle = sql_standard; set bytea_output = escape; set array_nulls = off;"
    'set search_path = public, "Odd Schema"; set client_encoding = latin1',
]


def connect():
    connections = [psycopg.connect(autocommit=True, prepare_threshold=None) for _ in SESSIONS]
    for connection, settings in zip(connections, SESSIONS, strict=True):
        connection.execute(f"set lock_timeout = 20; {settings}")
    return connections


def scribble(connections, random, count):
    """Interleaved transactions, savepoints and rollbacks. Failing statements are part of it."""
    for _ in range(count):
        connection = random.choice(connections)
        roll = random.random()
        if roll < 0.25:
            statement = random.choice(
                ["begin", "savepoint s", "rollback to s", "commit", "rollback"]
            )
        elif roll < 0.27:
            statement = random.choice(OUTSIDE_TRANSACTIONS)
        else:
            statement = random.choice(STATEMENTS)
        statement = statement.format(k=random.randint(1, 12), n=random.randint(1, 9000))
        with contextlib.suppress(psycopg.DatabaseError):
            if statement.startswith("copy"):
                with connection.cursor().copy(statement) as copy:
                    copy.write("1\t\\N\n1\t\\N\n")
            else:
                connection.execute(statement)
    for connection in connections:
        with contextlib.suppress(psycopg.DatabaseError):
            connection.execute("commit")


def dump():
    """Schema, rows in scan order, sequences and large objects, and what pg_dump leaves out."""
    done = subprocess.run([os.environ["DUMP_PROGRAM"]], capture_output=True, text=True, check=True)
    lines = [line for line in done.stdout.splitlines() if not re.match(r"\\(un)?restrict", line)]
    with psycopg.connect() as connection:
        views = "select matviewname from pg_matviews where ispopulated order by 1"
        for (name,) in connection.execute(views):
            lines += map(repr, connection.execute(f"select * from {name}"))
    return lines
