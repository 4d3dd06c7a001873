"""The cost of one reset, beside TRUNCATE-and-refill and a clone on the same server."""

import psycopg
from timing import timed
from workload import SEED, median, plain_database, report, sandbox, schema, twelve_rows

from hermetic.scope import Scope


def resets(opened, write, count):
    """Milliseconds that each of `count` tests spends entering and leaving its scope."""
    times = []
    with psycopg.connect(autocommit=True) as connection:
        for _ in range(count):
            scope = Scope("a test", "test")  # With no key it reseeds nothing: that is timed apart.
            entering = timed(lambda scope=scope: opened.enter(scope))
            write(connection)
            times.append(entering + timed(lambda scope=scope: opened.leave(scope) + opened.wait()))
        assert connection.execute("select count(*) from t1").fetchone() == (0,)
    return times


def truncations(tables):
    names = ", ".join(f"t{n}" for n in range(tables))
    with psycopg.connect(dbname="plain", autocommit=True) as connection:
        for _ in range(15):
            twelve_rows(connection)
            yield timed(lambda: connection.execute(f"truncate {names} restart identity; {SEED}"))


def clones():
    with psycopg.connect(autocommit=True) as connection:
        strategy = "strategy file_copy" if connection.info.server_version >= 150000 else ""

        def clone():
            connection.execute("drop database if exists clone")
            connection.execute(f"create database clone template plain {strategy}")

        return [timed(clone) for _ in range(16)][1:]


def main():
    with sandbox(schema(200) + SEED) as opened:
        print(opened.hosts["db"].describe())
        times = resets(opened, twelve_rows, 10_100)
        ours = median(times)
        report("reset, 200 tables", ours, "ms", "at most 0.6")
        report("  the mean, with vacuums", sum(times) / len(times), "ms")
        drift = median(times[9900:10_100]) / median(times[50:150])
        report("  around the 10,000th, over around the 100th", drift, "x", "at most 1.5")
        report("  after a test that writes nothing", median(resets(opened, id, 1000)), "ms")

        def bulk(connection):
            connection.execute("insert into t1 (name) select n from generate_series(1, 50000) n")

        report("  after 50,000 inserted rows", median(resets(opened, bulk, 3)), "ms")
        for kind, change in (
            ("added", "create table more ()"),
            ("altered", "alter table t1 add x int"),
        ):

            def alter(_, change=change):
                opened.databases["db"].sql(change)

            times = []
            for _ in range(5):
                opened.enter(scope := Scope("a test", "test"))
                alter(None)
                times.append(timed(lambda scope=scope: opened.leave(scope) + opened.wait()))
            report(f"  after a table was {kind}", median(times), "ms")
        plain_database("plain", schema(200) + SEED)
        for name, peer, target in (
            ("a clone", median(clones()), 50),
            ("TRUNCATE and refill", median(truncations(200)), 100),
        ):
            report(name, peer, "ms")
            report("  over our reset", peer / ours, "x", f"at least {target}")
    for tables, target in ((20, ""), (1000, "at most 2"), (2000, "")):
        with sandbox(schema(tables) + SEED) as opened:
            figure = median(resets(opened, twelve_rows, 500))
            report(f"reset, {tables:,} tables", figure, "ms", target)
    for rows, target in ((1000, ""), (100_000, "at most 2"), (1_000_000, "")):
        large = f"insert into t9 (name) select n from generate_series(1, {rows}) n;"
        with sandbox(schema(200) + SEED + large) as opened:
            change = f"update t9 set name = 'changed' where id = {rows // 2}"
            figure = median(resets(opened, lambda c, change=change: c.execute(change), 500))
            report(f"reset, one changed row of {rows:,}", figure, "ms", target)
