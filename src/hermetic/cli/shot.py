"""hermetic shot [ROUTE | --component NAME [--state SLUG] | --all]"""

import argparse
import os
import signal
from pathlib import Path
from textwrap import indent

from hermetic.cli.result import Result, project
from hermetic.errors import HermeticError


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("route", nargs="?", metavar="ROUTE", help="such as /pricing or '/notes/{id}'")
    what.add_argument("--component", metavar="NAME", help="each of its states")
    what.add_argument("--all", action="store_true", help="every component and configured route")
    parser.add_argument("--state", metavar="SLUG", help="only this state of the component")
    parser.add_argument("--theme", choices=("light", "dark"), help="only this theme")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--seeded", action="store_true", help="with rows in every table")
    rows.add_argument("--actor", action="store_true", help="seeded, and signed in")
    rows.add_argument("--rows", metavar="SEED", help="with the rows of a seed in seeds.py")
    parser.add_argument("--as", dest="label", metavar="LABEL", help="signed in as that seed's row")
    parser.add_argument("--browser", metavar="PATH", help="the Chromium or Chrome to use")
    parser.add_argument("--deadline", metavar="SECONDS", type=float, help="for each picture")


def run(options: argparse.Namespace) -> Result:
    from hermetic.components import album, gallery, pictures, shooting

    if options.state is not None and options.component is None:
        fix = f"hermetic shot --component NAME --state {options.state}"
        raise HermeticError("X_USAGE", "--state needs --component", fix)
    if options.component is not None and (options.seeded or options.actor or options.rows):
        cause = "--seeded, --actor and --rows are for routes"
        raise HermeticError("X_USAGE", cause, "put what it shows in its state's context")
    if options.label and not options.rows:
        raise HermeticError("X_USAGE", "--as needs --rows", "add --rows SEED, or write --actor")
    if options.route is not None and not options.route.startswith("/"):
        fix = f"hermetic shot /{options.route}, or hermetic shot --component {options.route}"
        raise HermeticError("X_USAGE", "a route is a path, and starts with /", fix)
    if not 0 <= (options.deadline or 0) <= 86_400:
        raise HermeticError("X_USAGE", "--deadline takes 0 to 86400 seconds", "add --deadline 60")
    wish = pictures.Wish(
        options.route,
        options.component,
        options.state,
        options.theme,
        options.seeded,
        options.actor,
        options.rows,
        options.label,
        options.deadline,
    )
    settings, here = project(), Path.cwd()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    taken, others, verdict = shooting.run(settings, wish, options.browser)
    folder = album.Album(settings.root).folder
    lines = []
    for picture in taken:
        path = os.path.relpath(folder / picture.path, here)
        lines.append(f"{'FAILED' if picture.findings else 'ok':6} {path}")
        lines += (indent(f"note: {note}", " " * 7) for note in picture.notes)
    lines += [gallery.counts(taken), f"gallery: {os.path.relpath(folder / album.GALLERY, here)}"]
    errors = [
        *others,
        *(e for picture in taken for e in picture.findings if not others or picture.faults),
    ]
    findings = list({str(error): error.finding() for error in errors}.values())
    return Result(findings, verdict | {"folder": str(folder)}, lines)
