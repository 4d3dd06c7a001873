"""Have the tests drafted, format them, write them where no file is, and run them."""

import os
import pickle
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from shlex import join

from hermetic import extras, redact, saving, trees
from hermetic.config import Config
from hermetic.errors import HermeticError, tail
from hermetic.exercise.files import tidy
from hermetic.scaffolds import entries
from hermetic.scaffolds.drafts import Draft, folder
from hermetic.scaffolds.source import unused

SECONDS = 120
"""For one name. A pattern has ten times as long."""
_MOST_MOCKS = 5


@dataclass
class Report:
    written: dict[str, list[str]] = field(default_factory=dict)
    """Each file's tests, by its path in the project."""
    edited: list[str] = field(default_factory=list)
    """The entries that were added to exercise.py."""
    notes: list[str] = field(default_factory=list)
    findings: list[HermeticError] = field(default_factory=list)
    ran: str = ""
    """pytest's last line."""


def run(config: Config, wishes: list[tuple[str, str]], *, check: bool) -> Report:
    """Each wish is a kind and a name. One that only lacked a mock gets it, and another try."""
    extras.require("api", "a scaffold", *extras.API)
    report, drafts = Report(), dict[tuple[str, str], Draft]()
    for _ in range(_MOST_MOCKS):
        known, found = list(report.edited), _drafted(config, wishes)
        for draft in found:
            _enter(config, draft, report)
            drafts[draft.kind, draft.name] = draft
        mocks = [e for e in report.edited if e.startswith("setup=") and e not in known]
        if not (wishes := [(draft.kind, draft.name) for draft in found if draft.entry in mocks]):
            break
    stems: list[str] = []
    for draft in drafts.values():
        report.findings += draft.findings
        report.notes += [f"{draft.name}: {note}" for note in draft.notes]
        if draft.text:
            draft.stem = unused(draft.stem, stems)  # As for /notes and /notes/.
            stems.append(draft.stem)
            _write(config, draft, report)
    if check and (files := [path for path, tests in report.written.items() if tests]):
        _check(config, files, report)
    return report


def _drafted(config: Config, wishes: list[tuple[str, str]]) -> list[Draft]:
    """In a process of its own, since a seal is never lifted and an app may hang or exit."""
    each = max(config.deadline or 0, SECONDS)  # A test's few seconds would not cover migrating.
    seconds = each * sum(10 if "*" in name else 1 for _, name in wishes)
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        shared = Path(scratch)
        (shared / "order").write_bytes(pickle.dumps((config, wishes)))
        command = [sys.executable, "-P", "-m", "hermetic.scaffolds.worker", scratch]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        ) as child:
            try:
                ended = f"ended with status {child.wait(seconds)}"
            except subprocess.TimeoutExpired:
                ended = f"was still running after {seconds:g} seconds"
            finally:
                if child.poll() is None:
                    trees.end(child.pid)
                    child.kill()
                tidy(shared)
        if not (shared / "drafts").exists():
            output.seek(0)
            said = redact.text(tail(output.read().decode(errors="replace"), 15))
            cause = f"the app's process {ended}\n{said}".strip()
            raise HermeticError("X_SCAFFOLD_UNREPEATABLE", cause, "hermetic exercise")
        found = pickle.loads((shared / "drafts").read_bytes())
    return [Draft(**d | {"findings": [HermeticError(**e) for e in d["findings"]]}) for d in found]


def _enter(config: Config, draft: Draft, report: Report) -> None:
    if not draft.entry or draft.entry in report.edited:
        return
    path = entries.file(config)
    was_tidy = not path.exists() or _ruff(path, _read(path), "format") == _read(path)
    try:
        entries.add(config, draft.entry)
    except HermeticError as error:
        draft.findings.append(error)
        return
    if was_tidy:
        with suppress(OSError):
            saving.replace(path, _ruff(path, _read(path), "format"))
    report.edited.append(draft.entry)
    if draft.entry.startswith("overrides="):
        fix = f"in {path.name}, put values for the ... in its new override, and run this again"
        draft.findings[-1].fix = fix


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _ruff(path: Path, content: bytes, *arguments: str) -> bytes:
    """By the project's settings. With no ruff, it stays as it is."""
    places = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not (ruff := shutil.which("ruff", path=places)):
        return content
    command = [ruff, *arguments, "--no-cache", "--stdin-filename", str(path)]
    done = subprocess.run(
        command, input=content, capture_output=True, check=False, cwd=_nearest(path)
    )
    return done.stdout if done.returncode == 0 and done.stdout else content


def _nearest(path: Path) -> Path:
    return next(filter(Path.is_dir, path.parents))


def _write(config: Config, draft: Draft, report: Report) -> None:
    path = folder(config) / f"test_{draft.stem}.py"
    code = _frozen(draft.text) if config.clock == "ticking" else draft.text
    tidy = _ruff(path, code.encode(), "check", "--select", "I", "--fix-only")
    files = {path: _ruff(path, tidy, "format")}
    files |= {Path(name): text.encode() for name, text in draft.beside.items()}
    for target, content in files.items():
        shown = os.path.relpath(target, config.root)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as file:
                file.write(content)
        except OSError as error:
            cause = f"{shown} was not written for {draft.name}: {error.strerror}"
            fix = f"move {shown} out of the way, or make its folder writable, and run this again"
            report.findings.append(HermeticError("X_SCAFFOLD_NOT_WRITTEN", cause, fix))
            return
        report.written[shown] = draft.tests if target == path else []


def _frozen(code: str) -> str:
    """What it asserts was seen on a frozen clock, where a `last_seen = now()` changes no row."""
    head, _, body = code.partition("\n\n\n")
    head += "" if "import pytest" in head.splitlines() else "\n\nimport pytest"
    return f'{head}\n\npytestmark = pytest.mark.clock("frozen")\n\n\n{body}'


def _check(config: Config, files: list[str], report: Report) -> None:
    """With the project's own conftest and settings, which the drafting had not."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "--color=no", "-rfE"]
    command += ["-m", "not eval", *files]
    done = subprocess.run(
        command, cwd=config.root, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    lines = redact.text((done.stdout + done.stderr).decode(errors="replace")).strip().splitlines()
    report.ran = next((line.strip("= ") for line in reversed(lines) if " in " in line), "")
    if done.returncode:
        failed = [line for line in lines if line.startswith(("FAILED", "ERROR"))] or lines
        cause = "not every test that was written passes\n" + tail("\n".join(failed), 15)
        files = [file for file in files if any(file in line for line in failed)] or files
        fix = f"mend the code, or the test if it is wrong: {join(['pytest', *files])}"
        report.findings.append(HermeticError("X_SCAFFOLD_RED", cause, fix))
