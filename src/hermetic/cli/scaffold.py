"""hermetic scaffold KIND NAME [--no-run]"""

import argparse
import os
import signal

from hermetic.cli.result import Result, project

KINDS = ("operation", "job", "model", "page", "component", "prompt")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS, metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("name", metavar="NAME", help="such as 'GET /notes/{id}', Note or '*'")
    parser.add_argument(
        "--no-run", action="store_true", help="write the tests without running them"
    )


def run(options: argparse.Namespace) -> Result:
    from hermetic.scaffolds import writing

    settings = project()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = writing.run(settings, options.kind, options.name, check=not options.no_run)
    lines = [f"added to exercise.py: {entry}" for entry in report.edited]
    for path, tests in report.written.items():
        lines += [f"wrote {os.path.relpath(settings.root / path)}", *(f"  {t}" for t in tests)]
    lines += [f"note: {note}" for note in report.notes] + [report.ran] * bool(report.ran)
    data = {name: getattr(report, name) for name in ("written", "edited", "notes", "ran")}
    return Result([error.finding() for error in report.findings], data, lines)
