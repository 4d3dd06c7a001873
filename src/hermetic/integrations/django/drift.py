"""A script: Django's part of the `drift` step, for one alias."""

import os
from pathlib import Path
from typing import Any

from hermetic import callsite, layout
from hermetic.integrations.django import migrate
from hermetic.verify.drift.report import Report, Trip
from hermetic.verify.drift.walk import Migration, Order, serve, walk


def check(order: Order) -> Report:
    alias, by_the_app = migrate.set_up(order.database)
    from django.apps import apps
    from django.db import connections

    for app in apps.get_app_configs():  # Django looks for these without opening anything.
        for name in ("migrations", "migrations/__init__.py", "apps.py", "models", "models.py"):
            if order.part == "models" or "models" not in name:
                migrate.tell(b"l", Path(app.path, name))
    if order.part == "models":
        return _models()
    connection = connections[alias]
    if "dummy" in connection.settings_dict["ENGINE"]:
        return Report()
    with migrate.tracing() as executed:
        trips = _history(order, connection)
    migrate.ignore(by_the_app - executed)
    return Report(trips=trips)


def _models() -> Report:
    from django.apps import apps
    from django.conf import settings
    from django.db.migrations.autodetector import MigrationAutodetector
    from django.db.migrations.loader import MigrationLoader
    from django.db.migrations.questioner import MigrationQuestioner
    from django.db.migrations.state import ProjectState
    from django.utils import translation

    translation.deactivate_all()
    loader, root = MigrationLoader(None, ignore_no_migrations=True), Path.cwd()
    manage = f"python {os.path.relpath(layout.manage_py(root) or 'manage.py')}"
    own = {
        app.label: app
        for app in apps.get_app_configs()
        if not callsite.is_library(app.path)
        and not (
            app.label in settings.MIGRATION_MODULES
            and settings.MIGRATION_MODULES[app.label] is None
        )
    }
    report = Report(compared=not loader.migrated_apps.isdisjoint(own))
    for label, names in sorted(loader.detect_conflicts().items()):
        report.heads(label, sorted(names), f"{manage} makemigrations --merge {label}")
    if report.findings or not report.compared:
        return report
    questioner = MigrationQuestioner(specified_apps=set(own), dry_run=True)
    detector = MigrationAutodetector(
        loader.project_state(), ProjectState.from_apps(apps), questioner
    )
    for label, changes in sorted(detector.changes(loader.graph).items()):
        if label in own:
            steps = [f"{label}: {step.describe()}" for each in changes for step in each.operations]
            at = getattr(own[label].models_module, "__file__", None) or own[label].path
            report.drift(steps, f"{manage} makemigrations {label}", os.path.relpath(at))
    return report


def _history(order: Order, connection: Any) -> list[Trip]:
    from django.core.management.commands.migrate import Command
    from django.core.management.sql import emit_pre_migrate_signal
    from django.db.migrations.executor import MigrationExecutor
    from django.db.migrations.state import ProjectState

    connection.prepare_database()
    executor = MigrationExecutor(connection)
    loader = executor.loader
    plan = executor.migration_plan(loader.graph.leaf_nodes(), clean_start=True)
    states = {0: ProjectState(real_apps=loader.unmigrated_apps)}
    emit_pre_migrate_signal(0, False, connection.alias, apps=states[0].apps, plan=plan)
    command = Command()
    command.verbosity = 0
    command.sync_apps(connection, loader.unmigrated_apps)
    executor.recorder.ensure_schema()
    saved = 0

    def step(number: int, migration: Any) -> Migration:
        def up() -> None:
            states[number + 1] = executor.apply_migration(states[number].clone(), migration)
            if number - 1 != saved:
                states.pop(number - 1, None)

        def down() -> None:
            executor.unapply_migration(states[number].clone(), migration)

        return Migration(str(migration), up, down, _trip(migration))

    def disconnect(spare_at: int) -> None:
        nonlocal saved
        saved = spare_at
        connection.close()
        getattr(connection, "close_pool", lambda: None)()

    return walk(order, [step(number, each) for number, (each, _) in enumerate(plan)], disconnect)


def _trip(migration: Any) -> Trip | None:
    if callsite.is_library(file := migrate.file_of(migration.__module__)):
        return None
    fix = "give each RunSQL a reverse_sql and each RunPython a reverse_code that undoes it"
    trip = Trip(str(migration), os.path.relpath(file), fix)
    if one_way := [type(each).__name__ for each in migration.operations if not each.reversible]:
        trip.fault = f"its {one_way[0]} has no reverse"
    return trip


if __name__ == "__main__":
    serve(check)
