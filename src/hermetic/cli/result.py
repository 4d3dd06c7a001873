"""What a command returns, and how that is printed."""

import io
import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermetic import config
from hermetic.errors import HermeticError

_BAD_USAGE = ("X_USAGE", "X_CONFIG_INVALID")


@dataclass
class Result:
    findings: list[dict[str, Any]] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    """For a person; --json leaves them out."""
    already_shown: bool = False
    """The findings were on the terminal as they came up."""

    @property
    def status(self) -> int:
        if any(finding["code"] in _BAD_USAGE for finding in self.findings):
            return 2
        return 1 if self.findings else 0

    def show(self, *, as_json: bool) -> None:
        if as_json:
            document = {"ok": not self.findings, "findings": self.findings, "data": self.data}
            print(json.dumps(document, indent=2), flush=True)
            return
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # A path can hold any bytes.
        for line in self.lines:
            print(line, flush=True)
        for finding in () if self.already_shown else self.findings:
            print(HermeticError(**finding), file=sys.stderr)


def project() -> config.Config:
    found = config.load(Path.cwd())
    if found is None:
        cause = "no pyproject.toml here or above has a [tool.hermetic] table"
        raise HermeticError("X_CONFIG_INVALID", cause, "hermetic init")
    return found


def count(option: str, given: str, most: int) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", given) and 1 <= int(given) <= most):
        cause = f"{option} must be a number from 1 to {most}, not {given!r}"
        raise HermeticError("X_CONFIG_INVALID", cause, f"write {option} 2")
    return int(given)
