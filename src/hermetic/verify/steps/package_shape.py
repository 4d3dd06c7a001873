"""The metadata is valid, what it claims is there, and the lock file is that of its dependencies."""

import os
import re
from functools import partial
from typing import Any

from hermetic.errors import HermeticError
from hermetic.verify import tools
from hermetic.verify.step import Context, Outcome
from hermetic.verify.tools import Tool, Toolbox

_LOCKERS = {
    # A lock that is up to date needs no resolving, so having to resolve shows that it is stale.
    "uv": ("lock --locked --offline", "needs to be updated|No solution found"),
    "poetry": ("check --lock", "changed significantly|not consistent"),
    "pdm": ("lock --check", r"does ?n.t (?:match|satisfy)|\A\s*\Z"),
}


def run(context: Context) -> Outcome:
    checks = [Tool("metadata", lambda box: bool(_about(box)), _metadata)]
    checks += [Tool(f"{n}.lock", partial(_is_locked, n), partial(_lock, n)) for n in _LOCKERS]
    return tools.run_all(context, checks, "there is no [project] table and no lock file")


def _about(box: Toolbox) -> dict[str, Any]:
    return box.pyproject.get("project") or box.pyproject["tool"].get("poetry") or {}


def _fault(box: Toolbox, key: str, cause: str, fix: str) -> HermeticError:
    text = box.text("pyproject.toml")
    start = max(text.find("[project]"), 0)
    found = re.compile(rf"^{re.escape(key)}\b", re.M).search(text, start)
    line = text.count("\n", 0, found.start() if found else start) + 1
    return HermeticError("X_PACKAGE_SHAPE", cause, fix, at=f"pyproject.toml:{line}")


def _metadata(box: Toolbox) -> list[HermeticError]:
    from validate_pyproject import api, errors

    os.environ["VALIDATE_PYPROJECT_NO_NETWORK"] = "1"  # Or it fetches the list of classifiers.
    try:
        api.Validator()(box.pyproject)
    except errors.ValidationError as error:
        key = re.findall(r"[a-z][\w-]*", f"name {error.name}")[-1]
        fix = "correct it in pyproject.toml. For the rule: validate-pyproject -v pyproject.toml"
        return [_fault(box, key, getattr(error, "summary", "") or error.message, fix)]
    return _readme(box) + _typed(box)


def _readme(box: Toolbox) -> list[HermeticError]:
    declared = _about(box).get("readme")
    if isinstance(declared, dict):
        if "file" not in declared:
            return []
        declared = declared["file"]
    names = [declared] if isinstance(declared, str) else declared
    if not names:
        present = [path.name for path in box.root.iterdir() if path.stem.lower() == "readme"]
        names = [name for name in present if box.text(name).strip()] or ["README.md"]
    return [
        _fault(box, "readme", f"{name} is missing or empty", f"write {name}, saying what this is")
        for name in names
        if not box.text(name).strip()
    ]


def _typed(box: Toolbox) -> list[HermeticError]:
    about = _about(box)
    if "Typing :: Typed" not in about.get("classifiers", ()):
        return []
    files = box.context.files
    stem = re.sub(r"[-.]", "_", about.get("name", "")).lower()
    packages = [n.removesuffix("/__init__.py") for n in files if n.endswith("/__init__.py")]
    named = [package for package in packages if package in (stem, f"src/{stem}")]
    if any(name.endswith("/py.typed") and name.startswith(tuple(named) or "") for name in files):
        return []
    likely = named or [each for each in packages if not each.startswith("test")] or [stem]
    fix = tools.command_for("touch", f"{likely[0]}/py.typed")
    return [_fault(box, "classifiers", '"Typing :: Typed" is claimed with no py.typed', fix)]


def _is_locked(tool: str, box: Toolbox) -> bool:
    # The lock of a uv workspace is at its top, and lists each member by its folder.
    return (box.root / f"{tool}.lock").is_file() or (
        tool == "uv"
        and any(
            f' = "{box.root.relative_to(top).as_posix()}" }}' in box.text(str(top / "uv.lock"))
            for top in box.root.parents
        )
    )


def _lock(tool: str, box: Toolbox) -> list[HermeticError]:
    arguments, stale = _LOCKERS[tool]
    done = box.run(tool, *arguments.split(), PDM_CHECK_UPDATE="false")
    if done.status > 0 and re.search(stale, done.output):
        cause = f"{tool}.lock does not match the dependencies in pyproject.toml"
        return [HermeticError("X_LOCK_STALE", cause, f"{tool} lock", at=f"{tool}.lock:1")]
    return tools.verdict(f"{tool} {arguments}", done, [])
