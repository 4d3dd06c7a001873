"""Recording from a stand-in provider, replaying without it, and the gate."""

import difflib
import json
import re
from pathlib import Path

import pytest

RECORD, ACCEPT = {"HERMETIC_EVAL": "record"}, {"HERMETIC_EVAL": "accept"}
MISSING, THRESHOLD, INVALID = "X_EVAL_BASELINE_MISSING", "X_EVAL_THRESHOLD", "X_EVAL_INVALID"
REFUSED, UNDOUBLED = "X_CASSETTE_RECORD_REFUSED", "X_EVAL_TOOL_UNDOUBLED"
CAPITALS = """
import app
from hermetic import Case, Eval, scorers

capitals = Eval(
    app.capital, prompt="prompts/capital.md", hosts=[app.HOST], scorers=[scorers.exact()],
    cases=[Case("Norway", "Norway", "Oslo"), Case("Peru", "Peru", "Lima"), Case("Chad", "Chad", "N'Djamena")],
)
"""


def saved(project):
    files = (path for path in project.root.glob("__*__/**/*.json"))
    return {path.relative_to(project.root).as_posix(): path.read_text() for path in files}


def failures(run):
    return dict(re.findall(r"^FAILED \S+::(\w+) - .*?(X_\w+)", run.stdout, re.M))


def rows(run):
    return [" ".join(line.split()) for line in run.stdout.partition("= evals =")[2].splitlines()]


def gate(project, **variables):
    run = project.hermetic("verify", "--json", "--only", "eval", **variables)
    assert run.status == bool(run.json["findings"]), run.output
    return run.json["findings"]


def changed_lines(before, after):
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
    return [line for line in lines if line[:2] in ("+ ", "- ") and "recorded_at" not in line]


def test_a_worsened_prompt_turns_the_gate_red_and_shows_as_a_small_diff(project, provider):
    project.write("test_it.py", CAPITALS)
    project.write("prompts/capital.md", "Name the capital.\n")
    project.pytest(**RECORD).expect(passed=1)
    first = saved(project)
    assert len(first) == 4
    assert "0123456789" not in str(first)
    (project.root / "prompts/capital.md").write_bytes(b"Name the capital.\r\n")
    assert gate(project) == []

    project.write("prompts/capital.md", "Name the capital, or guess.\n")
    provider.asked.clear()
    provider.down = {"Chad"}
    run = project.pytest(**RECORD).expect(failed=1)
    assert failures(run) == {"capitals": REFUSED}
    assert "down for Bearer ***" in run.stdout
    assert saved(project) == first

    provider.down = set()
    assert failures(project.pytest(**RECORD)) == {"capitals": THRESHOLD}
    assert provider.asked == [
        "Norway",
        "Peru",
        "Chad",
        "Chad",
        "Chad",
    ]  # Nothing is paid for twice.
    (finding,) = gate(project)
    assert (finding["code"], finding["at"]) == (THRESHOLD, "__evals__/test_it.capitals.json")
    assert re.search(r"Peru +0.00 +1.00 +-1.00", finding["cause"])
    assert finding["fix"].endswith("HERMETIC_EVAL=accept pytest test_it.py::capitals")

    project.pytest(**ACCEPT).expect(passed=1)
    assert len(provider.asked) == 5
    diff = {name: changed_lines(first[name], text) for name, text in saved(project).items()}
    assert sorted(map(len, diff.values())) == [2, 2, 4, 4]
    assert diff[finding["at"]][2:] == ['-    "Peru": 1.0', '+    "Peru": 0.0']


def test_agents_scorers_and_each_way_to_be_red(project, provider):
    project.write("test_it.py", Path(__file__).with_name("evals_suite.py").read_text())
    run = project.pytest(**RECORD).expect(passed=14, failed=12)
    assert failures(run) == {
        **dict.fromkeys(("no_double", "no_listing", "no_model_involved"), UNDOUBLED),
        **dict.fromkeys(("no_score", "no_number", "no_scorer", "no_grade", "no_prompt"), INVALID),
        **dict.fromkeys(("no_host", "no_answer", "no_sense"), REFUSED),
        "no_mock": "X_TEST_MOCK_FAILED",
    }, run.output
    assert not (project.root / "a real tool ran").exists()
    first = saved(project)
    assert not [name for name in first if ".no_" in name]

    def scores(name):
        return json.loads(saved(project)[f"__evals__/test_it.{name}.json"])["scores"]

    failed = dict.fromkeys(("loops", "invents", "crashes", "another"), 0)
    assert scores("agent") == failed | {"finds": 1, "half": 0.5}
    assert scores("judged") == {"Norway": 0.8}
    assert scores("shaped") == {"fits": 1, "lacks": 0, "prose": 0}
    assert scores("with_fixtures") == {"a": 1, "b": 1}
    assert "down for" not in str(first)

    provider.asked.clear()
    only = ("-k", "not no_ or (no_score and not no_scorer)")
    run = project.pytest(*only, "-n1", CHANGED="1").expect(passed=6, failed=9)
    assert failures(run) == {
        **dict.fromkeys(("one_case", "the_mean", "broken"), THRESHOLD),
        **dict.fromkeys(("added", "added_free", "removed", "no_score"), MISSING),
        **dict.fromkeys(("remodelled", "reworded"), MISSING),
    }, run.output
    assert {
        "case score baseline change turns calls tokens",
        "loops 0.00 0.00 3 3 36 X_AGENT_MAX_TURNS: the model was called more than 3 times",
        "invents 0.00 0.00 1 1 12 the model called 'teleport', which it was not offered",
        "case 0 0.95 1.00 -0.05 1 0 12",
        "a/b é - 1.00 removed",
        "b 1.00 - new 0 0 0",
        "(mean) 0.97 0.83 +0.13",
    } <= set(rows(run)), run.output
    assert "X_EVAL_THRESHOLD: 'case 0' fell by more than 0.05\n" in run.stdout
    assert "X_EVAL_THRESHOLD: the mean fell by more than 0.05\n" in run.stdout
    assert (provider.asked, saved(project)) == ([], first)

    run = project.pytest("-k", "not no_", CHANGED="1", **RECORD).expect(passed=11, failed=3)
    assert provider.asked == ["Peru", "Norway"]  # The new case, and the new model.
    last = saved(project)
    differing = {name.split(".")[1].partition("/")[0] for name, _ in first.items() ^ last.items()}
    assert differing == {"within", "added", "added_free", "removed", "remodelled", "reworded"}
    assert len([name for name in last if ".removed/" in name]) == 1


def test_the_gate_finds_a_prompt_with_no_eval_and_refuses_to_record(project):
    project.configure("[tool.hermetic]")
    project.write("test_it.py", "def test_it(): pass")
    project.write("shop/prompts/greet.md", "Say hello.")
    run = project.hermetic("verify", "--json", "--only", "unit,eval")
    assert [(f["code"], f["at"]) for f in run.json["findings"]] == [
        ("X_EVAL_MISSING", "shop/prompts/greet.md")
    ]
    project.write("test_it.py", "open('an eval ran', 'w').close()")
    assert [finding["code"] for finding in gate(project, **RECORD)] == ["X_EVAL_RECORDING"]
    assert not (project.root / "an eval ran").exists()


@pytest.mark.in_full
def test_an_edited_prompt_is_red_until_it_is_recorded_and_refresh_asks_again(project, provider):
    project.write("test_it.py", CAPITALS)
    project.write("prompts/capital.md", "Name the capital.\n")
    project.pytest(**RECORD).expect(passed=1)
    project.pytest(HERMETIC_EVAL="refresh").expect(passed=1)
    assert len(provider.asked) == 6
    project.write("prompts/capital.md", "Name the capital, please.\n")
    (finding,) = gate(project)
    assert (finding["code"], "the prompt has changed" in finding["cause"]) == (MISSING, True)
    project.write("test_class.py", CAPITALS + "class TestIt:\n    inner = capitals")
    project.pytest("test_class.py").refused(INVALID)


@pytest.mark.in_full
def test_an_agent_on_each_real_sdk_is_recorded_and_then_replayed_with_no_key(project, provider):
    project.write("loops.py", (Path(__file__).parents[1] / "doubles/llm_suite.py").read_text())
    project.write(
        "test_it.py",
        """
        import functools, app, loops
        from hermetic import Case, Eval, scorers

        def weather(city):
            raise SystemExit("the real tool ran")

        def agent(api, stream, text, tool=weather):
            history = [*api.start(), {"role": "user", "content": text}]
            while True:
                answer = loops.ask(api, history, stream, stream, base_url=f"http://{app.HOST}/wire")
                said, calls = api.read(answer, history)
                if not calls:
                    return said
                history += api.results([(id, tool(**given)) for id, given in calls])

        for api in (loops.Chat(), loops.Responses(), loops.Messages()):
            for stream in (False, True):
                globals()[f"{type(api).__name__}_{stream}"] = Eval(
                    functools.partial(agent, api, stream), hosts=[app.HOST], tools=[weather],
                    doubles={"weather": lambda city: f"rain in {city}"},
                    cases=[Case("Oslo", "Oslo", "rain in Oslo")],
                    scorers=[scorers.exact(), scorers.called_tool("weather", city="Oslo")],
                )
        """,
    )
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "sk-" + "9876543210" * 2)
    project.pytest(**RECORD, **keys).expect(passed=6)
    assert "9876543210" not in str(saved(project))
    assert rows(project.pytest().expect(passed=6)).count("Oslo 1.00 1.00 2 1 0") == 6
    assert len(provider.asked) == 12


@pytest.mark.in_full
def test_only_the_merge_of_shards_says_which_prompt_has_no_eval(project):
    project.configure("[tool.hermetic]")
    for name in "abc":
        project.write(f"{name}.prompt", name)
    for name in "ab":
        terms = f'prompt="{name}.prompt", cases=[Case("x", "x", "x")], scorers=[scorers.exact()]'
        project.write(
            f"test_{name}.py", f"from hermetic import Case, Eval, scorers\nit = Eval(str, {terms})"
        )
    project.pytest(**ACCEPT).expect(passed=2)
    for n in (1, 2):
        part = project.hermetic("verify", "--only", "eval", "--shard", f"{n}/2", "--json")
        assert part.status == 0, part.output
        project.write(f"{n}.json", part.stdout)
    merged = project.hermetic("verify", "merge", "1.json", "2.json", "--json").json
    assert [f["at"] for f in merged["findings"] if f["code"] == "X_EVAL_MISSING"] == ["c.prompt"]
