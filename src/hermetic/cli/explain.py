"""hermetic explain [CODE]"""

import argparse
import textwrap

from hermetic.cli.result import Result
from hermetic.codes import CODES
from hermetic.errors import HermeticError, nearest


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="without one, all are listed")


def run(options: argparse.Namespace) -> Result:
    if options.code is None:
        return Result(data={"codes": list(CODES)}, lines=list(CODES))
    code = options.code.strip().rstrip(":").upper()
    if code not in CODES:
        cause = f"{options.code} is not one of hermetic's error codes"
        raise HermeticError("X_USAGE", cause, f"hermetic explain {nearest(code, CODES)}")
    cause, fix = CODES[code]
    lines = [code, "", textwrap.fill(cause, 80), "", textwrap.fill(f"Fix: {fix}", 80)]
    return Result(data={"code": code, "cause": cause, "fix": fix}, lines=lines)
