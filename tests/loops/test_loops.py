"""The apps in library/ run once, and each test here reads some of their outcomes."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from projects import Project

import hermetic

LIBRARY = Path(__file__).parent / "library"
KINDS = ["lazy", "key", "prefetch", "raw"]


def outcomes(root, environment, *files, **variables):
    """Each test's failure, or "" if it passed."""
    project = Project(shutil.copytree(LIBRARY, root / "project"), environment)
    project.schema((LIBRARY / "schema.sql").read_text())
    run = project.pytest(*files, "--junitxml=out.xml", "--tb=short", **variables)
    assert run.status == 1, run.output
    cases = ElementTree.parse(project.root / "out.xml").iter("testcase")
    return {case.get("name"): "".join(case.itertext()) for case in cases}


def line(file, remark):
    lines = (LIBRARY / file).read_text().splitlines()
    [number] = [n for n, text in enumerate(lines, 1) if text.endswith(f"# {remark}")]
    return f"/{file}:{number}\n"


def assert_loop(failure, at, sql, fix, count=6, shapes=1):
    __tracebackhide__ = True
    verdicts = failure.split("X_N_PLUS_ONE_QUERY: ")[1:]
    assert len(verdicts) == shapes, failure
    wanted = rf"one loop ran this {count} times:\n.*{sql}.*\n.*at: \S*{re.escape(at)}"
    wanted += rf".*fix: .*{re.escape(fix)}.*\n.*or if it is meant"
    assert any(re.match(wanted, verdict) for verdict in verdicts), failure


def assert_passed(ran, count):
    __tracebackhide__ = True
    assert not any(ran.values()), "\n".join(f"{name}: {why}" for name, why in ran.items() if why)
    assert len(ran) == count


def test_on_each_driver_and_sqlalchemy(tmp_path, environment):
    ran = outcomes(tmp_path, environment, "on_drivers.py")
    by_hand = {
        "lazy": (r"select name from authors where id = \?", "where id = any(...)"),
        "key": (r"select id from authors where id = \?", "where id = any(...)"),
        "prefetch": (r"from books where author_id = any\(\?\)", "where author_id = any(...)"),
        "raw": (r"from authors where name = \?", "where name = any(...)"),
    }
    for kind in KINDS:
        sync, in_a_coroutine = line("drivers.py", "sent: sync"), line("drivers.py", "sent: async")
        lines = dict.fromkeys(["psycopg", "psycopg2", "pg8000"], sync)
        lines |= {"psycopg_async": in_a_coroutine, "asyncpg": line("by_hand.py", kind)}
        for driver, at in lines.items():
            assert_loop(ran.pop(f"test_by_hand[{driver}-{kind}-loop]"), at, *by_hand[kind])

        sql, fix, shapes = r"(?i:from) authors", "selectinload(Book.author)", 1
        if kind == "prefetch":
            sql, fix, shapes = r"books.author_id IN \(\?\)", "selectinload(Author.books)", 2
        ways = [("[sync", driver) for driver in ("psycopg", "psycopg2", "pg8000")]
        ways += [(f"_async[{w}", d) for w in ("async", "run_sync") for d in ("psycopg", "asyncpg")]
        for way, driver in ways:
            at = line("alchemy.py", f"{'async' if way.endswith('[async') else 'sync'} {kind}")
            failure = ran.pop(f"test_alchemy{way}-{driver}-{kind}-loop]")
            if kind == "raw":  # Nothing tells which of the two keys it follows.
                failure = re.sub(r"\n.*or add .*Book.editor.*", "", failure)
            assert_loop(failure, at, sql, fix, shapes=shapes)
    for loop in ("asyncio", "uvloop"):
        at = line("on_drivers.py", "gathered")
        assert_loop(ran.pop(f"test_gathered[{loop}]"), at, "from authors", "any(...)")
    assert_passed(ran, 57)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_on_django(tmp_path, environment, driver):
    ran = outcomes(tmp_path, environment, "on_django.py", DRIVER=driver)
    forward = r'"?authors"? (?i:where) .*\?', 'select_related("author") to the query for Book'
    wanted = dict.fromkeys(KINDS, forward) | {
        "prefetch": (r'"author_id" IN \(\?\)', 'prefetch_related("book_set")'),
        "many": (r'"book_id" = \?', 'prefetch_related("tags") to the query for Book'),
    }
    for way in ("sync", "async", "async_to_sync"):
        for kind, (sql, fix) in wanted.items():
            at = line("shelf/views.py", f"{way.partition('_')[0]} {kind}")
            failure = ran.pop(f"test_django[{way}-{kind}-loop]")
            if kind == "raw":
                failure = re.sub(r'\n.*or add .*"editor".*', "", failure)
            assert_loop(failure, at, sql, fix)
    for client in ("Client", "AsyncClient"):
        for way in ("sync", "async"):
            failure = ran.pop(f"test_django_requests[{client}-{way}-6]")
            assert_loop(failure, line("shelf/views.py", f"{way} view"), '"tags"', "any(...)")
    assert_passed(ran, 19)


def test_what_is_a_loop_and_what_is_not(tmp_path, environment):
    ran = outcomes(tmp_path, environment, "on_verdicts.py")
    counts = {"test_five_twice": 5, "test_named_late": 6, "test_method": 7}
    counts |= {"test_after_expected": 6} | {f"test_requests[{way}-6]": 6 for way in range(7)}
    for name, count in counts.items():
        assert_loop(ran.pop(name), line("on_verdicts.py", "read"), "authors", "any(...)", count)
    assert_loop(ran.pop("test_recursion"), line("by_hand.py", "recursion"), "mentor_id", "", 5)
    failure = ran.pop("test_rows_written_in_the_app")
    assert_loop(failure, line("by_hand.py", "write"), "insert", "write the rows in one", shapes=2)
    assert "X_STATEMENTS_UNOBSERVED" in ran.pop("test_unheard")
    assert_passed(ran, 23)


def test_an_excuse_needs_a_reason_and_a_call_to_cover():
    for why in (" ", print):
        with pytest.raises(hermetic.HermeticError, match="needs a reason"):
            hermetic.expected_query_loop(why)
    with pytest.raises(hermetic.HermeticError, match="generator"):
        hermetic.expected_query_loop("meant")(lambda: (yield))
