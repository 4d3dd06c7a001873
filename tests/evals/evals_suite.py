"""Run within a project: recorded first, then replayed with CHANGED set."""

import os
from contextlib import suppress
from functools import partial

import app
import pytest

import hermetic
from hermetic import Case, scorers

CHANGED = "CHANGED" in os.environ
Eval = partial(hermetic.Eval, hosts=app.HOST, scorers=[scorers.exact()])
NORWAY, PERU = Case("Norway", "Norway", "Oslo"), Case("a/b é", "Peru", "Lima")
TOOLS = [app.TOOLS["look_up"], app.TOOLS["refund"]]


def saw_it_all(run):
    told = run.requests[-1].messages[-1].role
    return (len(run.turns), run.usage.total, told) == (2, 24, "tool")


agent = Eval(
    app.agent,
    tools=TOOLS,
    doubles={"look_up": {"status": "shipped"}},
    max_turns=3,
    scorers=[scorers.contains()],
    cases=[
        Case("loops", "use look_up forever", "shipped"),
        Case("invents", "use teleport", "shipped"),
        Case("crashes", "use look_up", "x", doubles={"look_up": KeyError("no order")}),
        Case(
            "finds",
            "use look_up",
            "SHIPPED",
            scorers=[scorers.called_tool("look_up", order=7), saw_it_all],
        ),
        Case("half", "use refund", ["14", "absent"], doubles={"refund": lambda order: order * 2}),
        Case("another", "use look_up", "lost", scorers=[scorers.called_tool("look_up", order=8)]),
    ],
)


@pytest.fixture
def suffix():
    return "!"


async def exclaim(text, suffix, clock):
    clock.advance("1d")  # Each case starts from the same time.
    return app.ask(f"{text} on day {clock.now().day}") + suffix


with_fixtures = Eval(exclaim, cases=[Case(name, name, f"{name} on day 8!") for name in "ab"])
judged = Eval(app.ask, cases=[NORWAY], scorers=[scorers.judge("Is it polite?", app.ask)])
retried = Eval(app.ask, cases=[Case("flaky", "flaky", "flaky")])
shaped = Eval(
    app.ask,
    cases=[Case("fits", '{"a": 1}'), Case("lacks", "{}"), Case("prose", "words")],
    scorers=[scorers.json_schema({"required": ["a"]})],
)

# What turns these red is a change after they were recorded.


def graded(*scores, **tolerances):
    cases = [Case(f"case {n}", "x", score) for n, score in enumerate(scores)]
    return Eval(app.ask, cases=cases, scorers=[lambda run: run.expected], **tolerances)


within = graded(0.95 if CHANGED else 1)
one_case = graded(*([0.9, 1, 1] if CHANGED else [1, 0.5, 1]))
the_mean = graded(*([0.8, 0.8] if CHANGED else [1, 1]), case_tolerance=0.3)
added = Eval(app.ask, cases=[NORWAY, PERU][: 1 + CHANGED])
added_free = Eval(str.upper, cases=[Case(name, name, name.upper()) for name in "ab"[: 1 + CHANGED]])
removed = Eval(app.ask, cases=[NORWAY, PERU][: 2 - CHANGED])
remodelled = Eval(partial(app.ask, model="big" if CHANGED else "small"), cases=[NORWAY])
reworded = Eval(str, cases=[Case("same", "x", "x")], prompt=["app.py", "test_it.py"][CHANGED])
broken = Eval((lambda text: 1 / 0) if CHANGED else app.ask, cases=[NORWAY, Case("free", "", "")])

# These cannot be recorded.


def sneaks(text):
    with suppress(Exception):
        app.TOOLS["refund"](7)
    return text


def swallows(text, network):
    network.mock("http://vendor.test/*", lambda request: "no Response")
    with suppress(Exception):
        app.urllib3.request("GET", "http://vendor.test/", retries=False)
    return text


SAME = [Case("same", "x", "x")]
no_double = Eval(app.agent, tools=TOOLS, cases=[Case("c", "use refund", "x")])
no_listing = Eval(app.agent, tools=TOOLS, cases=[Case("c", "use unlisted", "x")])
no_model_involved = Eval(sneaks, tools=TOOLS, cases=SAME)
no_score = Eval(app.ask, cases=[Case("c", "x", "y")])
no_number = Eval(app.ask, cases=SAME, scorers=[lambda run: 7])
no_scorer = Eval(app.ask, cases=SAME, scorers=[lambda run: run.outptu])
no_grade = Eval(app.ask, cases=SAME, scorers=[scorers.judge("ramble", app.ask)])
no_prompt = Eval(app.ask, cases=SAME, prompt="absent.md")
no_host = Eval(app.ask, cases=SAME, hosts=["api.vendor.test"])
no_answer = Eval(app.ask, cases=[Case("c", "hang up", "x")])
no_sense = Eval(app.ask, cases=[Case("c", "babble", "x")])
no_mock = Eval(swallows, cases=SAME)
