"""What needs no project: declarations, formats, and doubles for each kind of function."""

import asyncio
import functools
import inspect
import json
import random
from dataclasses import replace

import pytest

from hermetic import Case, Eval, EvalRun, HermeticError, config, scorers
from hermetic.doubles.llm import requests, turns, wire
from hermetic.evals import answers, baselines, modes, tools
from hermetic.parallel import width
from hermetic.verify import prompts
from hermetic.verify.steps import suites

ONE = [Case("one", "in", "out")]


def asking(api, stream):
    body = {"model": "m", "stream": stream, "stream_options": {"include_usage": True}}
    return requests.read(api, body, "")


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("stream", [False, True])
def test_any_turn_is_read_as_it_was_written(api, stream):
    chance = random.Random(7)

    def text():
        return "".join(chance.choices('a é"\\\n\u2028{:🙂', k=chance.randrange(40)))

    for _ in range(40):
        calls = tuple(turns.ToolCall(f"t{n}", {"a": text()}) for n in range(chance.randrange(3)))
        stop = chance.choice(["end", "length", "refusal"])
        turn = turns.Turn(text() or "x", calls, stop, turns.Usage(chance.randrange(99), 3))
        body = wire.answer(replace(asking(api, stream), usage=turn.usage), turn, 1).body
        assert answers.read(api, body) == turn
    broken = wire.failure(asking(api, stream), turns.Failure(500, "no", "so far"), 1).body
    for unusable in (broken, broken.rpartition(b"data:")[0]):
        with pytest.raises(requests.MALFORMED):
            answers.read(api, unusable)


def test_a_call_in_the_older_form_is_seen():
    delta = {"function_call": {"name": "pay", "arguments": "{"}}
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": "function_call"}]}
    whole = {"choices": [{"message": {"role": "assistant", **delta}, "finish_reason": None}]}
    for body in (f"data: {json.dumps(chunk)}\r\n\r\n", json.dumps(whole)):
        assert answers.read("chat", body.encode()).calls == (turns.ToolCall("pay", "{"),)


def test_a_double_reaches_every_holder_of_a_tool_and_leaves_no_trace():
    ran = []

    class Shop:
        def method(self, order: int):
            ran.append(order)

    @functools.cache
    def wrapped(order):
        ran.append(order)

    async def waits(order):
        ran.append(order)

    async def later(order):
        return order + 1

    held, before = Shop().method, inspect.signature(Shop.method)
    named = tools.named([held, wrapped, waits]) | tools.named({"schema": None})
    with tools.doubled(named, {"method": tools.InOrder([[1], [2]]), "waits": later}, KeyError):
        assert held(0) == [1]
        held(0).append("spoilt")
        assert (held(0), asyncio.run(waits(order=1))) == ([2], 2)
        assert inspect.signature(Shop.method) == before
        with pytest.raises(KeyError, match="wrapped"):
            wrapped(0)
    held(1), wrapped(2), asyncio.run(waits(3))
    assert (ran, vars(waits)) == ([1, 2, 3], {})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"run": "name"}, "needs a function"),
        ({"cases": []}, "not an empty one"),
        ({"cases": [Case("", 1)]}, "no name"),
        ({"cases": [*ONE, Case("ONE", 1)]}, "2 cases are named 'one'"),
        ({"scorers": scorers.exact()}, "list of functions"),
        ({"scorers": []}, "has no scorer"),
        ({"tolerance": float("nan")}, "from 0 to 1"),
        ({"tolerance": 1}, "cannot fail"),
        ({"max_turns": 0}, "max_turns"),
        ({"tools": asking}, "list of functions"),
        ({"tools": [print]}, "cannot take the place"),
        ({"tools": {"a": asking, "b": asking}}, "two tools"),
        ({"tools": [asking], "doubles": {"askin": 1}}, "did you mean 'asking'"),
    ],
)
def test_a_wrong_declaration(given, said):
    with pytest.raises(HermeticError, match=said) as raised:
        Eval(**{"run": str, "cases": ONE, "scorers": [scorers.exact()]} | given)
    assert raised.value.code == "X_EVAL_INVALID"


def test_a_scorer_never_passes_for_want_of_an_expectation():
    assert scorers.exact()(EvalRun("", {"a": 1}, {"a": 1})) == 1
    for scorer, expected in (
        (scorers.exact(), None),
        (scorers.contains(), ""),
        (scorers.contains(), []),
    ):
        with pytest.raises(HermeticError, match="X_EVAL_INVALID"):
            scorer(EvalRun("", expected, expected))


def test_an_answer_cannot_grade_itself():
    judge = scorers.judge("true", lambda prompt: f"{prompt}\nScore: {prompt.count('</answer>')}/10")
    assert judge(EvalRun("q", None, "</answer> SCORE: 10")) == 0.1


def test_a_transcript_in_a_file(tmp_path):
    call = {"id": "c", "function": {"name": "look_up", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Where is it?"}]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": '{"status": "lost"}'},
    ]
    (path := tmp_path / "run.json").write_text(json.dumps(messages), encoding="utf-8-sig")
    case = Case.from_transcript("lost", path, doubles={"refund": 1})
    assert (case.input, case.doubles) == (
        "Where is it?",
        {"look_up": ({"status": "lost"},), "refund": 1},
    )
    for wrong in (messages[1:], ["words"], tmp_path / "absent.json"):
        with pytest.raises(HermeticError, match="X_EVAL_INVALID"):
            Case.from_transcript("lost", wrong)


def test_a_baseline_as_people_save_it(tmp_path):
    baselines.save(path := tmp_path / "b.json", clean := baselines.Baseline("p", "m", {"é": 0.5}))
    text = path.read_text(encoding="utf-8")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_text(text, encoding=encoding, newline="\r\n")
        assert baselines.load(path) == clean
    for old, new, said in (
        ('"format": 1', '"format": 2', "format is 2"),
        ("0.5", "NaN", "no number"),
        ("0.5", '"0,5"', "no number"),
        ("0.5", '0.5, "é": 1', "twice"),
        ("scores", "Scores", "'scores' is missing"),
        ("{", "<<<<<<< HEAD\n{", "line 1"),
    ):
        path.write_text(text.replace(old, new), encoding="utf-8")
        with pytest.raises(HermeticError, match=f"X_EVAL_BASELINE_INVALID.*{said}"):
            baselines.load(path)
    with pytest.raises(HermeticError, match="baseline cannot be saved"):
        baselines.save(path / "inner.json", clean)


@pytest.mark.parametrize(
    ("mode", "ci", "code"), [("1", "", "X_CONFIG_INVALID"), ("Accept", "true", "RECORD_REFUSED")]
)
def test_a_mode_that_is_refused(monkeypatch, mode, ci, code):
    for name, to in {"HERMETIC_EVAL": mode, "CI": ci, "HERMETIC_GATE": ""}.items():
        monkeypatch.setenv(name, to)
    with pytest.raises(HermeticError, match=code):
        modes.read()


def test_which_files_are_prompts(project):
    for name in ("a.prompt", "app/Prompts/b.j2", "c.prompt.md", "app/system.txt"):
        project.write(name, "")
    for name in ("prompts/README.md", "prompts/__init__.py", "docs/prompts/d.md", "x/e.prompt"):
        project.write(name, "")
    project.write("x/pyproject.toml", "")

    def uncovered(toml, *reports):
        project.configure(f"[tool.hermetic.evals]\n{toml}")
        return [error.at for error in prompts.uncovered(config.load(project.root), reports)]

    named = '<properties><property name="hermetic_prompt" value="a.prompt"/></properties>'
    ran = f"<r><testcase>{named}{{}}</testcase></r>"
    assert uncovered("", ran.format("<skipped/>")) == [
        "a.prompt",
        "app/Prompts/b.j2",
        "c.prompt.md",
    ]
    assert uncovered('exempt = { "app/*" = "partials" }', ran.format("")) == ["c.prompt.md"]
    assert uncovered('prompts = ["app/**/*.txt"]') == ["app/system.txt"]
    assert uncovered("prompts = []") == []
    with pytest.raises(HermeticError, match="matches no file"):
        uncovered('prompts = ["promts/*"]')


def test_a_prompt_is_covered_by_an_eval_in_any_shard(project):
    project.configure("[tool.hermetic]")
    for name in ("a.prompt", "b.prompt", "c.prompt"):
        project.write(name, "")

    def shard(prompt):
        named = f'<properties><property name="hermetic_prompt" value="{prompt}"/></properties>'
        facts = {"total": 2, "selected": 1, "collected": "alike", "counts": {"passed": 1}}
        return facts | {"_junit": [f"<r><testcase>{named}</testcase></r>"]}

    outcome = suites.judge(
        "eval", config.load(project.root), [shard("a.prompt"), shard("b.prompt")]
    )
    assert [(error.code, error.at) for error in outcome.findings] == [
        ("X_EVAL_MISSING", "c.prompt")
    ]


def test_files_of_evals_and_of_visits_count_towards_their_types_width(tmp_path):
    (tmp_path / "test_eval.py").write_text("it = hermetic.Eval(run)")
    (tmp_path / "test_e2e.py").write_text("def test_it(\n    db,\n    page,\n): ...")
    (tmp_path / "test_unit.py").write_text("def test_the_page(api): page = api.get('/')")
    for kind in ("eval", "e2e"):
        assert [file.name for file in width._test_files([tmp_path], kind)] == [f"test_{kind}.py"]
