"""The project's own checkers: which it configures, and how one is run and believed."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hermetic import config
from hermetic.errors import HermeticError, tail
from hermetic.verify.step import Completed, Context, Outcome


class Toolbox:
    def __init__(self, context: Context) -> None:
        self.context, self.root = context, context.config.root

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        return config.read_pyproject(self.root / "pyproject.toml")

    def text(self, name: str) -> str:
        with suppress(OSError):
            return (self.root / name).read_text("utf-8-sig", errors="replace")
        return ""

    def configures(self, tool: str, own: Sequence[str] = (), shared: Sequence[str] = ()) -> bool:
        """By a table in pyproject.toml, a file of its `own`, or a section in a `shared` one."""
        return (
            tool in self.pyproject.get("tool", {})
            or any((self.root / name).is_file() for name in own)
            or any(re.search(rf"^\[{tool}[]:-]", self.text(name), re.M) for name in shared)
        )

    def run(self, program: str, *arguments: str, package: str = "", **variables: str) -> Completed:
        """As if the project's environment were activated."""
        if not (found := self.context.program(program)):
            raise HermeticError(
                "X_TOOL_MISSING",
                f"the project is set up for {program}, which is not installed",
                f"python -m pip install {package or program}",
            )
        variables["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        if sys.prefix != sys.base_prefix:
            variables["VIRTUAL_ENV"] = sys.prefix
        try:
            done = self.context.run([found, *arguments], NO_COLOR="1", **variables)
        except OSError as error:
            fix = f"python -m pip install --force-reinstall {package or program}"
            raise HermeticError("X_TOOL_FAILED", f"{program} cannot start: {error}", fix) from None
        stdout, stderr = (re.sub(r"\x1b\[[\d;]*m", "", s) for s in (done.stdout, done.stderr))
        return Completed(done.status, stdout, stderr)

    def relative(self, file: str) -> str:
        return (
            os.path.relpath(file, self.root.resolve())
            if Path(file).is_absolute()
            else str(Path(file))
        )


@dataclass(frozen=True)
class Tool:
    name: str
    applies: Callable[[Toolbox], bool]
    check: Callable[[Toolbox], list[HermeticError]]


def run_all(context: Context, tools: Iterable[Tool], otherwise: str) -> Outcome:
    """One tool that is missing or broken does not hide the findings of the rest."""
    box = Toolbox(context)
    chosen = [tool for tool in tools if tool.applies(box)]
    findings = []
    for tool in chosen:
        try:
            findings += tool.check(box)
        except HermeticError as error:
            findings.append(error)
    once = {(each.at, each.cause): each for each in findings}
    names = ", ".join(tool.name for tool in chosen)
    return Outcome(list(once.values()), None if chosen else otherwise, names)


def failed(command: str, done: Completed) -> HermeticError:
    cause = f"{command} ended with status {done.status} and no verdict\n{tail(done.output, 15)}"
    return HermeticError("X_TOOL_FAILED", cause.strip(), f"mend what this reports: {command}")


def idle(tool: str) -> HermeticError:
    fix = f"make the paths that {tool}'s settings include, and do not exclude, cover your code"
    return HermeticError("X_TOOL_FAILED", f"{tool} checked no file", fix)


def verdict(command: str, done: Completed, found: list[HermeticError]) -> list[HermeticError]:
    """Status 1 must come with findings. Any other failure may have cut the check short."""
    sound = done.status == 0 or (done.status == 1 and found)
    return found if sound else [*found, failed(command, done)]


def command_for(command: str, file: str) -> str:
    return f"{command} {shlex.quote(f'./{file}' if file.startswith('-') else file)}"
