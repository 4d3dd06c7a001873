"""hermetic doctor"""

import argparse
from contextlib import closing

from hermetic.cli.result import Result, project
from hermetic.errors import HermeticError


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> Result:
    from hermetic import layout
    from hermetic.adoption import survey
    from hermetic.database import policies
    from hermetic.sandbox import Sandbox
    from hermetic.verify.coverage import settings

    config = project()
    result = Result(data={"root": str(config.root), "databases": []})
    result.lines.append(f"configuration: {config.root / 'pyproject.toml'}")
    with closing(Sandbox(config)) as sandbox:
        sandbox.open()
        for name, host in sandbox.hosts.items():
            database = sandbox.databases[name]
            role, tables = database.sql(
                "select current_user::text, count(*) from pg_catalog.pg_tables"
                " where schemaname not in ('pg_catalog', 'information_schema')"
            )[0]
            result.data["databases"].append(
                {
                    "name": name,
                    "postgres": host.cluster.version,
                    "server": "private" if host.app.private else host.app.server,
                    "template": host.template_status,
                    "role": role,
                    "tables": tables,
                }
            )
            result.lines += [f"{name}: {host.describe()}", f"{name}: {tables} tables, as {role}"]
            result.findings += [
                e.finding() for e in policies.exemptions(database, host.database.table)
            ]
    if config.redis:
        result.lines.append("redis: a private server for each worker")
    if layout.django_environment(config) and (runner := survey.take(config.root).test_runner):
        result.findings.append(survey.ignored_runner(runner).finding())
    if not config.databases:
        result.lines.append("database: skipped, as there is no [tool.hermetic.database]")
    _add_browser(result)
    excluded = result.data["coverage_exclusions"] = settings.read(config).exclude
    result.lines += [f"coverage: leaves out {glob}: {why}" for glob, why in excluded.items()]
    return result


def _add_browser(result: Result) -> None:
    """Its lack is no finding, since most suites need none."""
    from hermetic import extras
    from hermetic.browser import chromium

    try:
        extras.require("browser", "a browser", "playwright")
        result.data["browser"] = chromium.find()
        result.lines.append(f"browser: {result.data['browser']}")
    except HermeticError as error:
        result.data["browser"] = None
        result.lines.append(f"browser: none, as {error.cause}. For `page` and `shot`: {error.fix}")
