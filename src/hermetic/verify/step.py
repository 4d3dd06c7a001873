"""What a step of the gate is given, and what it gives back."""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hermetic.config import Config
from hermetic.errors import HermeticError
from hermetic.tables import Table
from hermetic.verify import sources

Facts = dict[str, Any]
GATE = "HERMETIC_GATE"
"""Set for all that a step starts."""


@dataclass
class Outcome:
    findings: list[HermeticError] = field(default_factory=list)
    skipped: str | None = None
    """Why there was nothing to check."""
    note: str = ""
    """A few words on what was checked, such as "412 tests"."""
    facts: Facts = field(default_factory=dict)
    """JSON for the report, later steps and `judge`. Keys that begin with _ are left out of a
    whole run's report."""


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


@dataclass
class Context:
    """A step runs in a process of its own, in the project's folder."""

    name: str
    config: Config
    folder: Path
    """The step's own, removed after the gate."""
    workers: int = 1
    """The slots that the gate holds for it."""
    shard: tuple[int, int] | None = None
    earlier: Mapping[str, Facts] = field(default_factory=dict)
    """The facts of the steps that have ended."""

    @property
    def settings(self) -> Table:
        return self.config.top.table("verify")

    @cached_property
    def files(self) -> list[str]:
        """The project's own files, sorted and relative to its folder."""
        return sources.files(self.config.root)

    @property
    def doing(self) -> Path:
        """A folder of one-line files, one for each process. A timeout names what they hold."""
        return self.folder / "doing"

    def at(self, what: str) -> None:
        (self.doing / str(os.getpid())).write_text(what, errors="replace")

    def program(self, name: str) -> str | None:
        """The project's own copy, though its environment is not activated, or else one on PATH."""
        return shutil.which(
            name, path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        )

    def run(self, command: Sequence[str], **variables: str) -> Completed:
        self.at(shlex.join(command)[:200])
        # Files, not pipes: a daemon that the command leaves behind would hold a pipe open.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            status = subprocess.call(
                command, env=os.environ | variables, stdout=stdout, stderr=stderr
            )
            stdout.seek(0)
            stderr.seek(0)
            return Completed(status, *(f.read().decode(errors="replace") for f in (stdout, stderr)))
