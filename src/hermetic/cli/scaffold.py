"""hermetic scaffold KIND NAME [KIND NAME ...] [--no-run]"""

import argparse
import os
import signal

from hermetic.cli.result import Result, project
from hermetic.errors import HermeticError

KINDS = ("operation", "job", "model", "page", "component", "prompt")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS, metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("name", metavar="NAME", help="such as 'GET /notes/{id}', Note or '*'")
    parser.add_argument("more", nargs="*", default=[], metavar="KIND NAME", help="further ones")
    parser.add_argument(
        "--no-run", action="store_true", help="write the tests without running them"
    )


def run(options: argparse.Namespace) -> Result:
    from hermetic.scaffolds import writing

    words = [options.kind, options.name, *options.more]
    if len(words) % 2 or not set(words[::2]) <= set(KINDS):
        cause = f"each name needs a kind before it, and quotes if it has a space or a *: {options.more[0]}"
        raise HermeticError("X_USAGE", cause, "hermetic scaffold operation 'GET /notes' model Note")
    settings, wishes = project(), list(zip(words[::2], words[1::2], strict=True))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = writing.run(settings, wishes, check=not options.no_run)
    lines = [f"added to exercise.py: {entry}" for entry in report.edited]
    for path, tests in report.written.items():
        lines += [f"wrote {os.path.relpath(settings.root / path)}", *(f"  {t}" for t in tests)]
    lines += [f"note: {note}" for note in report.notes] + [report.ran] * bool(report.ran)
    data = {name: getattr(report, name) for name in ("written", "edited", "notes", "ran")}
    return Result([error.finding() for error in report.findings], data, lines)
