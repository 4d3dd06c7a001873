"""hermetic db seed [NAME | --generate] --url URL"""

import argparse
import sys

from hermetic import layout
from hermetic.cli.result import Result, project
from hermetic.config import PRIMARY
from hermetic.errors import HermeticError


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("name", nargs="?", help="a seed that seeds.py declares")
    what.add_argument("--generate", action="store_true", help="add rows to every table instead")
    parser.add_argument(
        "--skip", action="append", default=[], metavar="TABLE", help="leave it out of --generate"
    )
    parser.add_argument("--url", required=True, help="the database to write to; no other is used")
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def run(options: argparse.Namespace) -> Result:
    from hermetic.database import drivers
    from hermetic.factories import models, seeds, source
    from hermetic.factories.handle import Factories
    from hermetic.integrations import orms
    from hermetic.postgres import guard
    from hermetic.postgres.address import Address

    config = project()
    try:
        address = Address.parse(options.url)
    except ValueError as error:
        raise HermeticError("X_USAGE", f"--url {error}", "hermetic db seed --help") from None
    sys.path[:0] = layout.import_paths(config.root)
    orms.lend_to(models)
    # A callback that used the app's own connection would write wherever its settings point.
    guard.allow_only(guard.encode({}, furnished=False))
    drivers.install()
    try:
        with source.only(source.Source(PRIMARY, address, config.seed, config.now)):
            data = (
                {"rows": Factories().graph(skip=options.skip).counts}
                if options.generate
                else {"labels": [*seeds.run(options.name).rows]}
            )
    except HermeticError as error:
        if error.code != "X_DB_FOREIGN":
            raise
        cause = "nothing was written: the seed opened a connection of its own, outside --url's transaction"
        fix = "make its rows with create(), not with the app's connection"
        raise HermeticError(error.code, cause, fix, at=error.at) from None
    return Result(data=dict(data), lines=[f"Seeded {address.name} at {address.server}."])
