"""The scripted model, before the real SDKs."""

import re
from pathlib import Path


def test_the_real_sdks_run_from_a_script(project):
    for name in [name for name in project.environment if name.startswith(("OPENAI", "ANTHROPIC"))]:
        del project.environment[name]
    project.configure("[tool.hermetic]")
    project.write("test_it.py", Path(__file__).with_name("llm_suite.py").read_text())
    run = project.pytest().expect(passed=33, failed=4)
    assert re.findall(r"^_+ test_red_(\S+) _+\n(\w+)", run.stdout, re.M) == [
        ("past_the_script[Chat]", "X_AI_SCRIPT_EXHAUSTED"),
        ("past_the_script[Responses]", "X_AI_SCRIPT_EXHAUSTED"),
        ("past_the_script[Messages]", "X_AI_SCRIPT_EXHAUSTED"),
        ("malformed", "X_TEST_MOCK_FAILED"),
    ], run.output
    assert "The last message, from the user: hello" in run.stdout
