"""The prompt files that no eval covers."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from xml.etree import ElementTree

from hermetic.config import Config
from hermetic.errors import HermeticError
from hermetic.evals.modes import PROMPT
from hermetic.verify import sources

_TEXT = (".md", ".txt", ".j2", ".jinja", ".jinja2")


def uncovered(config: Config, reports: Sequence[str]) -> list[HermeticError]:
    """`reports` are the JUnit reports of the evals' runs."""
    table = config.top.table("evals").only("prompts", "exempt")
    files = sources.files(config.root)
    patterns, exempt = table.strings("prompts"), table.reasons("exempt")
    for key, given in (("prompts", patterns), ("exempt", exempt)):
        for pattern in given:
            if not any(_matches(name, pattern) for name in files):
                fix = "correct it, as a path from the project's folder, or remove it"
                raise table.invalid(key, f'holds "{pattern}", which matches no file', fix)
    if "prompts" in table.content:
        found = [name for name in files if any(_matches(name, each) for each in patterns)]
    else:
        inner = sources.inner_projects(files)
        found = [name for name in files if _looks_like_one(name) and not name.startswith(inner)]
    covered = {
        named.get("value")
        for report in reports
        for test in ElementTree.fromstring(report).iter("testcase")
        if test.find("skipped") is None
        for named in test.iterfind(f"properties/property[@name='{PROMPT}']")
    }
    return [
        HermeticError(
            "X_EVAL_MISSING",
            "no eval that ran names this prompt",
            f'write a hermetic.Eval(..., prompt="{name}"), or under [tool.hermetic.evals.exempt]: '
            f'"{name}" = "why"',
            at=name,
        )
        for name in found
        if name not in covered and not any(_matches(name, each) for each in exempt)
    ]


def _matches(name: str, pattern: str) -> bool:
    """A * crosses folders, so **/ stands for any number of them only if it can also be nothing."""
    return name == pattern or any(
        fnmatchcase(name, p) for p in (pattern, pattern.replace("**/", ""))
    )


def _looks_like_one(name: str) -> bool:
    """Hidden folders hold editors' prompts, and docs/ holds none that the app sends."""
    path = PurePosixPath(name.lower())
    if path.stem == "readme" or any(part[0] == "." or part == "docs" for part in path.parts):
        return False
    if "prompts" in path.parent.parts and path.suffix in _TEXT:
        return True
    return path.suffix == ".prompt" or (path.suffix in _TEXT and path.stem.endswith(".prompt"))
