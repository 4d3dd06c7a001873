import os
import subprocess
import sys

import pytest

from hermetic.cli import COMMANDS
from hermetic.codes import CODES


@pytest.mark.parametrize(
    "arguments", [[], ["docter"], ["db"], ["doctor", "--jsno"], ["explain", "--", "x"]], ids=str
)
def test_bad_usage_exits_with_2(project, as_json, arguments):
    run = project.hermetic(*arguments).refused("X_USAGE")
    assert (run.status, run.stdout) == (2, "")
    assert as_json(*arguments, status=2)["findings"][0]["fix"].endswith("--help")


@pytest.mark.parametrize("command", ["test", "doctor", "db shell"])
def test_outside_a_project_the_fix_is_init(as_json, command):
    [finding] = as_json(*command.split(), status=2)["findings"]
    assert (finding["code"], finding["fix"]) == ("X_CONFIG_INVALID", "hermetic init")


@pytest.mark.parametrize("command", ["init", "test", "doctor", "clean", "db shell"])
def test_a_bad_key_stops_every_command_that_reads_the_project(project, as_json, command):
    project.configure("[tool.hermetic.database]\nrest = 'test'")
    [finding] = as_json(*command.split(), status=2)["findings"]
    assert (finding["code"], "`reset`" in finding["fix"]) == ("X_CONFIG_INVALID", True)


@pytest.mark.parametrize("command", [*COMMANDS, "db shell"])
def test_help_offers_json(project, command):
    run = project.hermetic(*command.split(), "--help")
    assert (run.status, "--json" in run.stdout) == (0, True)


def test_explain_lists_the_codes(project, as_json):
    assert project.hermetic("explain").stdout.split() == list(CODES)
    assert as_json("explain")["data"] == {"codes": list(CODES)}


def test_explain_takes_a_code_as_it_was_pasted(project, as_json):
    run = project.hermetic("explain", "x_db_foreign:")
    assert (run.status, "Fix: " in run.stdout) == (0, True)
    data = as_json("explain", "X_DB_FOREIGN")["data"]
    assert (data["cause"], data["fix"]) == CODES[data["code"]] == CODES["X_DB_FOREIGN"]


def test_explain_offers_the_nearest_code(as_json):
    [finding] = as_json("explain", "lock_leak", status=2)["findings"]
    assert finding["fix"] == "hermetic explain X_DB_LOCK_LEAK"


@pytest.mark.parametrize("options", [[], ["--json"]], ids=str)
def test_a_reader_that_has_left_causes_no_traceback(environment, options):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        command = [sys.executable, "-m", "hermetic", "explain", *options]
        done = subprocess.run(command, env=environment, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")
