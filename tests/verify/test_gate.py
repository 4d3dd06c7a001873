"""The gate itself. Its steps here are guards, tests and file sizes, which are quick to plant."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import psutil
import pytest

from hermetic.verify import progress
from hermetic.verify.order import NAMES, Step

FLOOR = "coverage = { lines = 95, functions = 95 }\n"
HANG = """
import os, pathlib, subprocess, sys, time

def check(path, tree):
    stubborn = "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(300)"
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    daemon = subprocess.run(
        ["sh", "-c", 'setsid "$0" -c "$1" >/dev/null 2>&1 & echo $!', sys.executable, stubborn],
        capture_output=True, text=True,
    )
    pathlib.Path("../pids.new").write_text(f"{os.getpid()} {child.pid} {daemon.stdout}")
    os.rename("../pids.new", "../pids")
    time.sleep(300)
"""


@pytest.fixture
def shop(project):
    def configure(verify=""):
        about = '[project]\nname = "shop"\nversion = "1.0"\ndescription = "A shop"\n'
        project.configure(f"{about}[tool.hermetic.verify]\n{FLOOR}{verify}")

    project.verify_with = configure
    configure()
    project.write("README.md", "# Shop\n")
    project.write("shop/__init__.py", "")
    for name in ("one", "two"):
        project.write(f"shop/{name}.py", f"def {name}():\n    return {name!r}\n")
        test = f"from shop.{name} import {name}\n\n\ndef test_it():\n    assert {name}()\n"
        project.write(f"tests/test_{name}.py", test)
    return project


def statuses(run):
    return {step["name"]: step["status"] for step in run.json["data"]["steps"]}


def codes(run):
    return sorted({finding["code"] for finding in run.json["findings"]})


def start(project, *arguments, **variables):
    return subprocess.Popen(
        [sys.executable, "-m", "hermetic", "verify", *arguments],
        cwd=project.root,
        env=project.environment | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def hung_processes(project):
    path = project.root.with_name("pids")
    until(path.exists)
    return [int(pid) for pid in path.read_text().split()]


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_whole_run_names_its_skips_and_writes_junit(shop):
    run = shop.hermetic("verify", "--json", HERMETIC_TEST_PACE="3")
    assert (run.status, run.json["ok"], run.json["data"]["gate"]) == (0, True, True), run.output
    assert run.json["data"]["pace"] == 3
    found = statuses(run)
    assert list(found) == list(NAMES)
    assert (found["unit"], found["job"], found["drift"]) == ("passed", "skipped", "skipped")
    events = [json.loads(line) for line in run.stderr.splitlines()]
    assert {e["name"]: e["status"] for e in events if e["event"] == "step"} == found
    report = ElementTree.parse(shop.root / ".hermetic/junit.xml")
    assert [case.get("name") for case in report.findall("*[@name='verify']/*")] == list(NAMES)
    assert len(report.findall("*[@name='unit']/testcase")) == 2

    shop.verify_with('steps = ["unit", "job"]')
    run = shop.hermetic("verify", HERMETIC_TEST_PACE="3")
    assert (run.status, "X_VERIFY_SUITE_VANISHED" in run.stdout) == (1, True)
    assert "stretched 3.0x" in run.stdout
    summary = run.stdout.splitlines()[-1]
    assert summary.startswith("not shippable: ")
    assert "1 failed (job)" in summary
    assert "drift" in summary.partition("skipped")[2]


def test_only_says_that_it_is_no_gate_run(shop):
    run = shop.hermetic("verify", "--only", "filesize, drift")
    assert (run.status, "shippable" in run.stdout) == (0, False)
    assert run.stdout.splitlines()[-1].startswith("NOT A GATE RUN")
    data = shop.hermetic("verify", "--only", "filesize", "--json").json["data"]
    assert (data["gate"], data["label"]) == (False, "NOT A GATE RUN")


@pytest.mark.parametrize(
    ("arguments", "verify", "fix"),
    [
        (["--skip", "lint"], "", "--help"),
        (["--only", "lnit"], "", "--only lint"),
        (["--only", ""], "", "--only"),
        (["unit"], "", "--only unit"),
        (["merge"], "", "merge part-1.json"),
        (["--shard", "3/2"], "", "--shard 1/2"),
        ([], "deadlines = { unit = true }", "unit = 60"),
        ([], "dedlines = {}", "`deadlines`"),
    ],
    ids=str,
)
def test_bad_usage_exits_with_2(shop, arguments, verify, fix):
    shop.verify_with(verify)
    run = shop.hermetic("verify", "--json", *arguments)
    assert (run.status, fix in run.json["findings"][0]["fix"]) == (2, True), run.output


def test_a_hung_step_is_killed_with_all_it_started_and_later_steps_run(shop):
    shop.verify_with("deadlines = { boundaries = 4 }")
    shop.write("guards/hang.py", HANG)
    run = shop.hermetic("verify", "--only", "boundaries,filesize", "--json", HERMETIC_CORES="1")
    assert statuses(run) == {"boundaries": "failed", "filesize": "passed"}
    [finding] = run.json["findings"]
    assert (finding["code"], ".py" in finding["cause"]) == ("X_VERIFY_STEP_TIMEOUT", True)
    assert not any(map(alive, hung_processes(shop)))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_gate_holds_its_slot_until_it_dies_and_leaves_nothing_running(shop, tmp_path, how):
    shop.write("guards/hang.py", HANG)
    alone = {"HERMETIC_CORES": "1", "HERMETIC_CACHE_DIR": str(tmp_path / "own")}
    alone["HERMETIC_SLOTS"] = "1"
    with start(shop, "--only", "boundaries", **alone) as first:
        pids = hung_processes(shop)
        with start(shop, "--only", "filesize", **alone) as second:
            assert json.loads(second.stderr.readline())["event"] == "waiting"
            first.send_signal(how)
            assert "1 passed" in second.communicate()[0]
    assert first.returncode != 0
    until(lambda: not any(map(alive, pids)))


def test_a_marked_suite_takes_an_idle_slot_and_no_coverage_is_credited_to_it(shop):
    meeting = """
        import pathlib, time, pytest
        from shop.{0} import {0}

        {1}
        def test_it():
            assert {0}()
            pathlib.Path("../{0}").touch()
            while not all(pathlib.Path("..", name).exists() for name in ("one", "two")):
                time.sleep(0.01)
        """
    shop.write("tests/test_one.py", meeting.format("one", ""))
    shop.write("tests/test_two.py", meeting.format("two", "@pytest.mark.job"))
    run = shop.hermetic("verify", "--only", "unit,live,job", "--json", HERMETIC_CORES="2")
    assert statuses(run) == {"unit": "failed", "live": "skipped", "job": "passed"}, run.output
    assert all(code.startswith("X_COVERAGE") for code in codes(run)), run.output


def test_a_step_that_dies_is_red(shop):
    shop.write(
        "guards/die.py", HANG.replace("\n    time.sleep(300)", "\n    os.kill(os.getpid(), 9)")
    )
    run = shop.hermetic("verify", "--only", "boundaries", "--json")
    assert (run.status, codes(run)) == (1, ["X_VERIFY_STEP_CRASHED"])
    _, child, daemon = hung_processes(shop)
    os.kill(daemon, signal.SIGKILL)  # With no parent and no group, nothing leads to it.
    until(lambda: not alive(child))


def test_a_step_leaves_no_process_and_no_secret_of_the_environment(shop):
    shop.write(
        "tests/test_one.py",
        """
        import os, pathlib

        def test_it():
            commands = ["sleep", "300"], ["setsid", "sleep", "300"]
            left = [os.posix_spawnp(words[0], words, os.environ) for words in commands]
            pathlib.Path("../pids").write_text(" ".join(map(str, left)))
            assert os.environ["VENDOR_API_KEY"] == ""
        """,
    )
    run = shop.hermetic("verify", "--only", "unit", "--json", VENDOR_API_KEY="made-up&key-1")
    assert codes(run) == ["X_TEST_FAILED"]
    assert "made-up" not in run.output + (shop.root / ".hermetic/junit.xml").read_text()
    assert not any(map(alive, hung_processes(shop)))


def test_shards_merge_only_when_all_are_there_and_from_these_sources(shop):
    for number in (1, 2):
        run = shop.hermetic("verify", "--shard", f"{number}/2", "--json")
        assert (run.status, run.json["data"]["gate"]) == (0, False), run.output
        # As PowerShell saves it.
        (shop.root / f"{number}.json").write_text(run.stdout, "utf-16", newline="\r\n")

    def merged(*names):
        return shop.hermetic("verify", "merge", *names, "--json")

    whole = merged("1.json", "2.json")
    assert (whole.status, list(statuses(whole))) == (0, list(NAMES)), whole.output
    assert statuses(whole)["unit"] == "passed"
    assert (
        len(ElementTree.parse(shop.root / ".hermetic/junit.xml").findall("*[@name='unit']/*")) == 2
    )

    lost = merged("1.json", "./1.json")
    assert (lost.status, codes(lost)) == (1, ["X_VERIFY_SHARD_MISSING"])
    assert "--shard 2/2" in lost.json["findings"][0]["fix"]

    second = json.loads((shop.root / "2.json").read_bytes())
    part = second["data"]["part"]
    for change, code in (
        ({"shard": [2, 3]}, "FOREIGN"),
        ({"shard": [0, 2]}, "MISSING"),
        ({"format": 2}, "MISSING"),
        ({"steps": [part["steps"][0] | {"status": "failed"}]}, "MISSING"),
    ):
        shop.write("odd.json", json.dumps({"data": {"part": part | change}}))
        assert codes(merged("1.json", "odd.json")) == [f"X_VERIFY_SHARD_{code}"]
    assert codes(merged("1.json", "gone.json")) == ["X_VERIFY_SHARD_MISSING"]

    shop.write("shop/one.py", "def one():\n    return 1\n")
    assert codes(merged("1.json", "2.json")) == ["X_VERIFY_SHARD_FOREIGN"]


def test_a_split_by_step_merges_and_keeps_its_findings(shop):
    shop.write("shop/long.py", "# line\n" * 501)
    shop.write("sizes.json", shop.hermetic("verify", "--only", "filesize", "--json").stdout)
    run = shop.hermetic("verify", "merge", "sizes.json", "--json")
    assert set(statuses(run).values()) == {"failed"}
    assert len(codes(run)) == 2
    assert any("--only lint" in finding["fix"] for finding in run.json["findings"])


def test_annotations_and_junit_keep_odd_names_as_text(shop):
    for number in range(22):
        shop.write(f"shop/a,b%<\x01>{number}.py", "# line\n" * 501)
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(shop.root.parent)}
    run = shop.hermetic("verify", "--only", "filesize", "--junit", "out/j.xml", **github)
    lines = [line for line in run.stderr.splitlines() if line.startswith("::error ")]
    assert (len(lines), "and 2 more" in run.stdout) == (22, True)
    assert "file=project/shop/a%2Cb%25<\x01>0.py,line=" in lines[0]
    assert "a,b%<" in ElementTree.parse(shop.root / "out/j.xml").find(".//failure").text
    shop.hermetic("verify", "--only", "i18n", "--junit", "README.md/j").refused(
        "X_REPORT_UNWRITABLE"
    )


def test_a_terminal_gets_a_live_table(shop):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "hermetic", "verify", "--only", "filesize,boundaries"]
    variables = shop.environment | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=shop.root, env=variables, stderr=theirs, stdout=theirs):
        os.close(theirs)
        shown = b""
        while b"NOT A GATE RUN" not in shown:
            shown += os.read(ours, 65536)
    os.close(ours)
    assert (b"running" in shown, b'"event"' in shown) == (True, False)


def test_a_quiet_minute_brings_a_heartbeat(monkeypatch, capsys):
    unit = SimpleNamespace(step=Step("unit", ""), elapsed=61, doing=lambda: ["test_a.py"])
    told = progress.Progress(["unit"])
    told.update([unit])
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_HEARTBEAT", 0)
    told.update([unit])
    running = [{"name": "unit", "ms": 61_000, "on": ["test_a.py"]}]
    assert json.loads(capsys.readouterr().err) == {"event": "heartbeat", "running": running}


def test_the_manual_has_every_step_and_no_other_count():
    root = Path(__file__).parents[2]
    table = (root / "docs/verify.md").read_text().partition("## The steps")[2]
    firsts = "".join(re.findall(r"^\| (`.*?) \|", table.partition("\n## ")[0], re.M))
    assert sorted(re.findall(r"`(.*?)`", firsts)) == sorted(NAMES)
    for page in (root / "README.md", *root.glob("docs/*.md")):
        assert set(re.findall(r"\b(\d+) steps\b", page.read_text())) <= {str(len(NAMES))}, page
