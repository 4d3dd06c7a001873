"""hermetic exercise [NAME] [--workers N] [--runs N] [--seed N] [--accept REASON]"""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from hermetic import config
from hermetic.cli.result import Result, count, project
from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from hermetic.exercise.dealer import Watcher

_MOST_WORKERS, _MOST_RUNS = 256, 64


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="such as 'GET /notes/{id}', 'POST /*' or 'job:*'"
    )
    parser.add_argument("--workers", metavar="N", help="processes, each with its own server")
    parser.add_argument("--runs", metavar="N", help="generated inputs for each operation")
    parser.add_argument("--seed", metavar="N", help="draw other rows and inputs")
    parser.add_argument("--accept", metavar="REASON", help="write the findings into the baseline")


def run(options: argparse.Namespace) -> Result:
    from hermetic import outputs
    from hermetic.exercise import baseline, dealer, passing

    settings = project()
    if options.seed is not None:
        settings = replace(settings, seed=config.seed("--seed", options.seed))
    workers = (
        None if options.workers is None else count("--workers", options.workers, _MOST_WORKERS)
    )
    runs = dealer.RUNS if options.runs is None else count("--runs", options.runs, _MOST_RUNS)
    if options.accept is not None and not options.accept.strip():
        fix = 'hermetic exercise --accept "known when the gate was turned on"'
        raise HermeticError("X_USAGE", "--accept needs the reason that the findings may stay", fix)
    if not passing.applies(settings):
        fix = 'write app = "shop.main:app" or jobs = "shop.tasks:app" under [tool.hermetic]'
        raise HermeticError("X_EXERCISE_NOTHING", passing.NOTHING, fix)
    wish = dealer.Wish(options.name, workers, runs=runs)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _progress() as watcher:
        report = passing.run(settings, wish, watcher, options.accept)
    page = settings.root / outputs.FOLDER / passing.PAGE
    lines = [*report.text(), f"report: {os.path.relpath(page)}"]
    if options.accept:
        lines.append(f"baseline: {os.path.relpath(settings.root / baseline.FILE)} (commit it)")
    elif report.result.whole and report.groups and not (settings.root / baseline.FILE).exists():
        lines.append('to let these stay while they are mended: hermetic exercise --accept "why"')
    findings = [error.finding() for error in report.errors()]
    return Result(findings, report.data() | {"page": str(page)}, lines, already_shown=True)


@contextmanager
def _progress() -> "Iterator[Watcher]":
    if not sys.stderr.isatty():
        from hermetic.exercise.dealer import WAITING

        yield lambda _, __, on: print("hermetic:", *on, file=sys.stderr) if WAITING in on else None
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    doing = Column(no_wrap=True, ratio=1)
    with progress.Progress(
        progress.BarColumn(24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", "dim", markup=False, table_column=doing),
        console=Console(stderr=True),
        transient=True,
        expand=True,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda ended, total, on: bar.update(
            task, completed=ended, total=total or None, description=", ".join(on)
        )
