"""Models against migrations, and each migration down and up again."""

import json

from hermetic.config import DatabaseConfig
from hermetic.errors import HermeticError, nearest
from hermetic.verify.drift.report import Report, Trip
from hermetic.verify.step import Context, Outcome

_TABLE = "[tool.hermetic.verify.drift]"
_PRIVATE = "drift uses a private server even with TEST_DATABASE_URL: a way down may drop roles"
_UNCHECKED = {
    "sql": "SQL files have no models and no way down",
    "command": "a command's migrations cannot be run one by one",
    "metadata": "the tables are created from the models",
}


def run(context: Context) -> Outcome:
    marks = context.settings.table("drift").only("irreversible").reasons("irreversible")
    reports: dict[str, list[Report]] = {}
    unchecked = []
    for name, database in context.config.databases.items():
        if database.migrate and database.migrate.kind in _UNCHECKED:
            unchecked.append(f"{name}: {_UNCHECKED[database.migrate.kind]}")
        elif database.migrate:
            reports[name] = _prove(context, database)
    every = [report for found in reports.values() for report in found]
    trips = [trip for report in every for trip in report.trips]
    findings = [HermeticError(**finding) for report in every for finding in report.findings]
    for name, found in reports.items():
        where = f" on {name}" if len(reports) > 1 else ""
        faulty = (trip for report in found for trip in report.trips if trip.fault)
        findings += [_irreversible(trip, where) for trip in faulty if trip.name not in marks]
    findings += _stale(marks, trips, str(context.config.top.path))
    findings = list({str(error): error for error in findings}.values())
    compared = any(report.compared for report in every)
    if not trips and not compared:
        why = "; ".join(unchecked) or "no database has migrations of the project's own"
        return Outcome(findings, skipped=why)
    names = {trip.name for trip in trips}
    faults = {trip.name for trip in trips if trip.fault}
    reused = all(report.reused for report in every if report.trips)
    notes = [f"{len(names - faults)} of {len(names)} migrations reversible"]
    notes += ["as proven before"] if reused and trips else []
    notes += [] if compared else ["no models to compare"]
    facts = {"migrations": len(names), "irreversible": sorted(faults), "reused": reused}
    return Outcome(findings, note="; ".join([", ".join(notes), *unchecked]), facts=facts)


def _prove(context: Context, database: DatabaseConfig) -> list[Report]:
    from hermetic.postgres import environment
    from hermetic.verify.drift import proofs

    try:
        return proofs.of(context, database)
    except HermeticError as error:
        if not environment.external_url():
            raise
        cause = f"{error.cause}\n{_PRIVATE}"
        fix = error.fix
        if "TEST_DATABASE_URL" in fix:
            fix = f"install Postgres here, and name its major as `postgres` under {database.table}"
        raise HermeticError(error.code, cause, fix, at=error.at) from None


def _irreversible(trip: Trip, where: str) -> HermeticError:
    mark = f'irreversible.{json.dumps(trip.name, ensure_ascii=False)} = "why"'
    return HermeticError(
        "X_MIGRATION_IRREVERSIBLE",
        f"{trip.name} is not reversible{where}: {trip.fault}",
        f"{trip.fix}, or under {_TABLE} write: {mark}",
        at=trip.file,
    )


def _stale(marks: dict[str, str], trips: list[Trip], at: str) -> list[HermeticError]:
    names, errors = {trip.name for trip in trips}, []
    for name in sorted(marks.keys() - {trip.name for trip in trips if trip.fault}):
        why, fix = "it goes down and up cleanly", f"remove it from `irreversible` under {_TABLE}"
        if name not in names:
            why = "the project has no such migration"
            fix += f', or did you mean "{nearest(name, sorted(names))}"?' if names else ""
        cause = f'"{name}" is marked as irreversible, but {why}'
        errors.append(HermeticError("X_MIGRATION_MARK_STALE", cause, fix, at=at))
    return errors
