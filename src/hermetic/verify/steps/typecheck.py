"""Each type checker that the project configures finds no error."""

import json
import re

from hermetic.errors import HermeticError
from hermetic.verify import tools
from hermetic.verify.step import Context, Outcome
from hermetic.verify.tools import Tool, Toolbox

_MYPY_FILES = ("mypy.ini", ".mypy.ini")
_TY = re.compile(r"^(.+?):(\d+):\d+: (error|warning)\[([\w-]+)\] (.*)", re.M)


def run(context: Context) -> Outcome:
    return tools.run_all(context, _TOOLS, "no mypy, pyright or ty is configured")


def _error(tool: str, at: str, message: str, rule: str | None, hint: str = "") -> HermeticError:
    cause = f"{tool}: {message}" + (f" [{rule}]" if rule else "")
    fix = f"correct the code or its annotation, until {tool} accepts it\n{hint}"
    return HermeticError("X_TYPECHECK", cause, fix.strip(), at=at)


def _mypy(box: Toolbox) -> list[HermeticError]:
    done = box.run("mypy", "--output=json", *(() if _mypy_has_targets(box) else (".",)))
    if re.search(r"^(?:\.?mypy\.ini|setup\.cfg|pyproject\.toml): (?!note)", done.stderr, re.M):
        # It goes on without the settings that it cannot read, and so checks less.
        raise tools.failed("mypy", done)
    try:
        reports = [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]
        found = [
            _error(
                "mypy",
                f"{box.relative(each['file'])}:{max(each['line'], 1)}",
                each["message"],
                each["code"],
                each["hint"] or "",
            )
            for each in reports
            if each["severity"] == "error"
        ]
    except (ValueError, LookupError):
        raise tools.failed("mypy", done) from None
    stopped_by_syntax = done.status == 2 and found and "INTERNAL ERROR" not in done.output
    return found if stopped_by_syntax else tools.verdict("mypy", done, found)


def _mypy_has_targets(box: Toolbox) -> bool:
    """It reads only the first of its files that exists."""
    keys = ("files", "packages", "modules")
    own = [name for name in _MYPY_FILES if (box.root / name).is_file()]
    if not own and "mypy" in box.pyproject["tool"]:
        return any(key in box.pyproject["tool"]["mypy"] for key in keys)
    section = re.search(r"^\[mypy\](.*?)(?=^\[|\Z)", box.text([*own, "setup.cfg"][0]), re.M | re.S)
    return bool(section and re.search(rf"^(?:{'|'.join(keys)})\s*[=:]", section[1], re.M))


def _pyright(box: Toolbox) -> list[HermeticError]:
    # basedpyright also reads pyright's settings.
    only_based = box.context.program("basedpyright") and not box.context.program("pyright")
    name = "basedpyright" if box.configures("basedpyright") or only_based else "pyright"
    done = box.run(name, "--outputjson")
    try:
        # Its wrapper may first say that it is fetching node.
        report = json.loads(done.stdout[max(done.stdout.find("{\n"), 0) :])
        checked, listed = report["summary"]["filesAnalyzed"], report["generalDiagnostics"]
        failing = [each for each in listed if each["severity"] == "error"]
        if done.status == 1 and not failing:
            failing = [each for each in listed if each["severity"] == "warning"]
        found = [
            _error(
                name,
                f"{box.relative(each['file'])}:"
                f"{each['range']['start']['line'] + 1 if 'range' in each else 1}",
                each["message"],
                each.get("rule"),
            )
            for each in failing
        ]
    except (ValueError, LookupError):
        raise tools.failed(name, done) from None
    return tools.verdict(name, done, found) or ([] if checked else [tools.idle(name)])


def _ty(box: Toolbox) -> list[HermeticError]:
    done = box.run("ty", "check", "--output-format=concise")
    if "no python files found" in done.output.lower():
        raise tools.idle("ty")
    listed = _TY.findall(done.stdout)
    failing = [each for each in listed if each[2] == "error"] or (listed if done.status else [])
    found = [_error("ty", f"{box.relative(f)}:{n}", text, rule) for f, n, _, rule, text in failing]
    return tools.verdict("ty check", done, found)


_TOOLS = (
    Tool("mypy", lambda box: box.configures("mypy", _MYPY_FILES, ["setup.cfg"]), _mypy),
    Tool(
        "pyright",
        lambda box: (
            box.configures("pyright", ["pyrightconfig.json"]) or box.configures("basedpyright")
        ),
        _pyright,
    ),
    Tool("ty", lambda box: box.configures("ty", ["ty.toml"]), _ty),
)
