import re
from pathlib import Path

import pytest


def run(project, chosen):
    project.schema(
        "create table budgets (key text primary key, spent int not null)",
        settings="[tool.hermetic.redis]",
    )
    project.write("test_stores.py", Path(__file__).with_name("stores.py").read_text())
    done = project.pytest("-v", "--tb=line", "-k", chosen)
    found = re.findall(
        r"^test_stores.py::Test(\w+)::\w+::(\w+)::test_(\S+) (\w+)", done.stdout, re.M
    )
    return done, {" ".join(test): outcome for *test, outcome in found}


def having(outcomes, outcome):
    return {test for test in outcomes if outcomes[test] == outcome}


def test_each_wrong_store_is_red_for_its_own_fault(project):
    right = "TestRight and not (postgres and at_once and not locked)"
    racy = "TestRacy and at_once and (locked or (new_key and redis))"
    wrong = "TestWrong and not at_once and not raises or raises and new_key"
    done, outcomes = run(project, f"({right}) or ({racy}) or ({wrong})")
    last, new = (
        f"takes_at_once_never_overspend[{c}]" for c in ("the_last_one_of_a_locked_row", "a_new_key")
    )
    assert having(outcomes, "FAILED") == {
        *(
            f"Racy {store} {last}"
            for store in ("postgres", "async_postgres", "redis", "async_redis")
        ),
        *(f"Racy {store} {new}" for store in ("redis", "async_redis")),
        "Wrong charges a_refusal_costs_nothing",
        "Wrong charges an_amount_is_taken_whole_or_not_at_all",
        "Wrong clears a_reset_clears_one_key",
        "Wrong keeps a_negative_add_gives_back",
        f"Wrong raises {new}",
    }, done.output
    assert [test.split()[1] for test in having(outcomes, "SKIPPED")] == ["bare"] * 3
    assert sum(test.startswith("Right") for test in having(outcomes, "PASSED")) == 27
    assert not having(outcomes, "ERROR"), done.output
    assert "takes at once were granted, with 1 left: check and spend in one" in done.stdout
    assert "ConnectionError: the pool is empty" in done.stdout


@pytest.mark.in_full
@pytest.mark.parametrize("again", range(3))
def test_a_race_is_lost_every_time(project, again):
    done, outcomes = run(project, "at_once and (TestRight or bare or TestRacy and locked)")
    assert having(outcomes, "FAILED") == {test for test in outcomes if "Racy" in test}, done.output
    assert len(having(outcomes, "PASSED")) == 16
