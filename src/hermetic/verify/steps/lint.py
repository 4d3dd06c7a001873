"""Each linter and formatter that the project configures is content. No file is changed."""

import json
import re
from typing import Any

from hermetic.errors import HermeticError
from hermetic.verify import tools
from hermetic.verify.step import Completed, Context, Outcome
from hermetic.verify.tools import Tool, Toolbox

_RUFF_FILES = ("ruff.toml", ".ruff.toml")
_WOULD_REFORMAT = re.compile(r"^would reformat:? (.+)", re.M | re.I)
_FLAKE8 = re.compile(r"^(.+?):(\d+):\d+: (\w+) (.*)", re.M)


def run(context: Context) -> Outcome:
    return tools.run_all(context, _TOOLS, "no ruff, flake8 or black is configured")


def _unformatted(command: str, file: str, line: int = 1) -> HermeticError:
    fix = tools.command_for(command, file)
    return HermeticError("X_FORMAT", f"{file} is not formatted", fix, at=f"{file}:{line}")


def _by_hand(rule: str) -> str:
    return f"correct the line, or excuse it with `# noqa: {rule}` and a reason"


def _ruff_check(box: Toolbox) -> list[HermeticError]:
    done = box.run("ruff", "check", "--no-fix", "--no-fix-only", "--output-format=json")
    found = tools.verdict("ruff check", done, _from_ruff(box, "ruff check", done))
    # It counts pyproject.toml as a file, so its own warning never comes.
    if not found and not re.search(
        r"\.(?:pyi?|ipynb)$", box.run("ruff", "check", "--show-files").stdout, re.M
    ):
        raise tools.idle("ruff")
    return found


def _ruff_format(box: Toolbox) -> list[HermeticError]:
    # As a variable, which a version whose formatter has no JSON passes over.
    done = box.run("ruff", "format", "--check", RUFF_OUTPUT_FORMAT="json")
    if done.stdout.startswith("[") and (found := _from_ruff(box, "ruff format --check", done)):
        return found
    return tools.verdict("ruff format --check", done, _named(box, "ruff format", done))


def _from_ruff(box: Toolbox, command: str, done: Completed) -> list[HermeticError]:
    try:
        return [_ruff_finding(box, each) for each in json.loads(done.stdout)]
    except (ValueError, LookupError):
        raise tools.failed(command, done) from None


def _ruff_finding(box: Toolbox, report: dict[str, Any]) -> HermeticError:
    file, rule = box.relative(report["filename"]), report["code"]
    line = report["location"]["row"] if report["location"] else 1
    if rule == "unformatted":
        return _unformatted("ruff format", file, line)
    cause, fix = f"ruff: {report['message']} [{rule}]", _by_hand(rule)
    if rule in (None, "invalid-syntax", "io", "E902"):
        cause, fix = f"ruff: {report['message']}", "correct the file, and save it as UTF-8"
    elif report["fix"] and report["fix"]["applicability"] == "safe":
        fix = tools.command_for("ruff check --fix", file)
    return HermeticError("X_LINT", cause, fix, at=f"{file}:{line}")


def _named(box: Toolbox, command: str, done: Completed) -> list[HermeticError]:
    return [_unformatted(command, box.relative(f)) for f in _WOULD_REFORMAT.findall(done.output)]


def _black(box: Toolbox) -> list[HermeticError]:
    done = box.run("black", "--check", ".")
    if "No Python files are present" in done.output:
        raise tools.idle("black")
    return tools.verdict("black --check .", done, _named(box, "black", done))


def _flake8(box: Toolbox) -> list[HermeticError]:
    done = box.run("flake8", "--format=default", "--benchmark", f"--jobs={box.context.workers}")
    if re.search(r"^0 +total files processed", done.stdout, re.M):
        raise tools.idle("flake8")
    listed = [(box.relative(file), *rest) for file, *rest in _FLAKE8.findall(done.stdout)]
    ours = set(box.context.files)  # It knows nothing of .gitignore, and walks into environments.
    found = [
        HermeticError("X_LINT", f"flake8: {text} [{rule}]", _by_hand(rule), at=f"{file}:{line}")
        for file, line, rule, text in listed
        if file in ours
    ]
    return found if listed and done.status == 1 else tools.verdict("flake8", done, found)


def _formats_with_ruff(box: Toolbox) -> bool:
    if not box.configures("ruff", _RUFF_FILES):
        return False
    chosen = "format" in box.pyproject["tool"].get("ruff", {})
    chosen = chosen or any("[format]" in box.text(name) for name in _RUFF_FILES)
    return chosen or not (box.configures("black") or box.configures("yapf", [".style.yapf"]))


_TOOLS = (
    Tool("ruff check", lambda box: box.configures("ruff", _RUFF_FILES), _ruff_check),
    Tool("ruff format", _formats_with_ruff, _ruff_format),
    Tool(
        "flake8",
        lambda box: box.configures("flake8", [".flake8"], ["setup.cfg", "tox.ini"]),
        _flake8,
    ),
    Tool("black", lambda box: box.configures("black"), _black),
)
