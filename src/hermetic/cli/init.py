"""hermetic init [--try] [-- pytest arguments]"""

import argparse
import json
import os
import sys
import tempfile
import tomllib
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hermetic import config, saving
from hermetic.cli.result import Result, project
from hermetic.errors import HermeticError, tail

if TYPE_CHECKING:
    from hermetic.adoption.survey import Survey

_MOST_LISTED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--try",
        dest="trying",
        action="store_true",
        help="then run the tests, and write the narrowest settings under which they pass",
    )
    parser.epilog = "With --try, arguments after -- go to pytest."


def run(options: argparse.Namespace) -> Result:
    from hermetic.adoption import choices, survey

    if options.passed_on and not options.trying:
        raise HermeticError(
            "X_USAGE", "only --try takes arguments after --", "hermetic init --help"
        )
    path = config.find_pyproject(Path.cwd()) or Path.cwd() / "pyproject.toml"
    result = Result(data={"path": str(path), "written": False})
    found = None
    if config.load(path.parent):
        result.lines.append(f"{path} already has [tool.hermetic].")
    else:
        tools = config.read_pyproject(path).get("tool", {}) if path.is_file() else {}
        found = survey.take(path.parent)
        table, reasons = choices.table(path.parent, found, has_alembic="alembic" in tools)
        _append(path, table)
        result.data |= {"written": True, "table": table, "reasons": reasons}
        result.lines += [f"Added to {path}:", "", table, *reasons]
    _propose(found, result)
    if options.trying:
        try:
            _try(path, options.passed_on, result)
        except HermeticError as error:  # What was written above must still be shown.
            result.findings.append(error.finding())
    elif found:
        more = ", and then: hermetic init --try" if found.test_files else ""
        result.lines.append(f"Check it with: hermetic doctor{more}")
    return result


def _propose(found: "Survey | None", result: Result) -> None:
    """Write an exercise.py for an app that has none."""
    from hermetic import layout
    from hermetic.adoption import survey
    from hermetic.postgres.recipe import read

    settings = project()
    root, database = settings.root, settings.databases.get(config.PRIMARY)
    folders = [root, *map(Path, layout.import_paths(root))]
    taken = any(os.path.lexists(f / name) for f in folders for name in ("exercise", "exercise.py"))
    if taken or settings.exercise or not (settings.app and database):
        return
    cast = (found or survey.take(root)).cast
    if database.migrate and database.migrate.kind == "sql":
        for file in sorted(f for pattern in database.migrate.source for f in root.glob(pattern)):
            cast.read_sql(read(file).decode(errors="replace"))
    if proposal := cast.proposal(django=bool(layout.django_environment(settings))):
        text, reasons = proposal
        path = root / "exercise.py"
        try:
            with path.open("x", encoding="utf-8") as file_:
                file_.write(text)
        except OSError as error:
            cause = f"{path.name} cannot be written: {error.strerror}"
            raise HermeticError("X_CONFIG_INVALID", cause, f"add it yourself:\n{text}") from None
        result.data["exercise"] = text
        result.lines += ["", f"Wrote {path}:", "", text, *reasons, "Try it with: hermetic exercise"]


def _try(path: Path, arguments: list[str], result: Result) -> None:
    from hermetic import layout
    from hermetic.adoption import choices, trial

    settings = project()
    database, django = (
        config.PRIMARY in settings.databases,
        bool(layout.django_environment(settings)),
    )
    untimed = settings.deadline in (None, choices.FIRST_DEADLINE)
    with tempfile.NamedTemporaryFile("r") as durations:
        first = {"deadline": choices.FIRST_DEADLINE} if untimed else {}
        suite = partial(_run_suite, arguments, first, durations.name)
        outcome = trial.search(suite, database=database, django=django)
        slowest = max(map(float, durations), default=0)
    # Some of the tests say nothing of how slow the rest are.
    if untimed and not arguments:
        outcome.settings["deadline"] = seconds = trial.deadline(slowest)
        result.lines += ["", f"Set deadline = {seconds}. The slowest test took {slowest:.1f} s."]
    left_out = _amend(path, outcome.settings)
    result.data |= {"settings": outcome.settings, "work": outcome.work}
    for work in outcome.work:
        verb = "Would need" if work["setting"] in left_out else "Set"
        setting = f"{work['setting']} = {json.dumps(work['value'])}"
        result.lines += ["", f"{verb} {setting}. To do: {work['todo']}.", *_some(work["tests"])]
    if outcome.failing:
        cause = "\n".join(
            ["these fail whichever control is lifted:", *_some(sorted(outcome.failing))]
        )
        result.findings.append(
            HermeticError("X_TEST_FAILED", cause, "run pytest to see why").finding()
        )
    elif not left_out:
        result.lines += ["", "The tests pass."]


def _run_suite(
    arguments: list[str],
    first: dict[str, int],
    durations: str,
    settings: dict[str, Any],
    only: Collection[str],
) -> dict[str, Any]:
    from hermetic.parallel.launch import run_pytest

    with tempfile.NamedTemporaryFile("w") as plan, tempfile.TemporaryFile() as output:
        trial = {"settings": first | settings, "only": [*only], "durations": durations}
        print(json.dumps(trial), file=plan, flush=True)
        variables = os.environ | {config.TRIAL: plan.name}
        status, report = run_pytest([*arguments, "--maxfail=0"], variables, output)
        if status and not report["failed"]:
            for finding in report["findings"]:
                raise HermeticError(**finding)
            output.seek(0)
            cause = (
                f"pytest exited with {status}:\n{tail(output.read().decode(errors='replace'), 20)}"
            )
            raise HermeticError("X_TEST_FAILED", cause, "run pytest to see more")
    counts = ", ".join(f"{count} {name}" for name, count in report["counts"].items())
    print(f"hermetic: with {', '.join(settings) or 'no more settings'}: {counts}", file=sys.stderr)
    return dict(report["failed"])


def _some(tests: list[str]) -> list[str]:
    more = [f"and {len(tests) - _MOST_LISTED} more"] if len(tests) > _MOST_LISTED else []
    return [f"  {test or 'at start-up'}" for test in tests[:_MOST_LISTED] + more]


def _amend(path: Path, settings: dict[str, Any]) -> list[str]:
    """Add keys and lengthen lists. Returns the keys that it left alone, as they had a value."""
    import tomlkit

    if not settings:
        return []
    before = path.read_bytes().decode()
    document: Any = tomlkit.parse(before.replace("\r\n", "\n"))
    top, left_out = document["tool"]["hermetic"], []
    entries = [(top["database"], *pair) for pair in settings.get("database", {}).items()]
    entries += [(top, *pair) for pair in settings.items() if pair[0] != "database"]
    for table, key, content in entries:
        if key not in table or key == "deadline":
            is_long = isinstance(content, list) and len(content) > 2
            table[key] = tomlkit.item(content).multiline(True) if is_long else content
        elif isinstance(content, list):
            table[key].extend([entry for entry in content if entry not in table[key]])
        else:
            left_out.append(key)
    after = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in before else "\n")
    try:
        saving.replace(path, after.encode())
    except OSError as error:
        cause = f"the settings cannot be added to {path.name}: {error.strerror}"
        raise HermeticError("X_CONFIG_INVALID", cause, f"add them yourself: {settings}") from None
    return left_out


def _append(path: Path, table: str) -> None:
    """Add to the file's bytes, so that its comments, layout and line endings stay."""
    try:
        before = path.read_bytes() if path.exists() else b""
        newline = "\r\n" if b"\r\n" in before else "\n"
        gap = "" if not before else "\n" if before.endswith(b"\n") else "\n\n"
        added = (gap + table).replace("\n", newline).encode()
        tomllib.loads((before + added).decode())
        with path.open("ab") as file:
            file.write(added)
    except (OSError, ValueError) as error:
        cause = f"the table cannot be added to {path.name}: {error}"
        raise HermeticError("X_CONFIG_INVALID", cause, f"add it yourself:\n{table}") from None
