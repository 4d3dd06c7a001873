"""hermetic manifest"""

import argparse

from hermetic.cli.result import Result, project
from hermetic.errors import HermeticError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It writes nothing if the API has a breaking change and no later version."


def run(options: argparse.Namespace) -> Result:
    from hermetic import outputs
    from hermetic.api import compatibility
    from hermetic.verify import committed, inventory

    config = project()
    if not (config.app or config.jobs):
        cause = "[tool.hermetic] names no `app` and no `jobs`"
        raise HermeticError("X_CONFIG_INVALID", cause, 'add app = "shop.main:app" under it')
    old, found = committed.document(config), inventory.take(config)
    result = Result(data={"written": []})
    if old and found["document"]:
        errors = compatibility.unversioned(old, found["document"], str(config.openapi))
        result.findings = [error.finding() for error in errors]
    for name, content in () if result.findings else committed.wanted(config, found).items():
        if committed.stale(config, name, content):
            outputs.write(config.root, name, committed.text(name, content), to=config.root / name)
            result.data["written"].append(name)
    result.lines = [f"Wrote {name}." for name in result.data["written"]] or ["Wrote nothing."]
    return result
