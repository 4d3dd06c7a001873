"""A script: migrate one alias as Django's test runner would, and say what that depended on.

Its arguments are the name of our database, and then folders to import from.
"""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from hermetic import callsite, layout, system
from hermetic.errors import HermeticError
from hermetic.hooks import around
from hermetic.integrations.django import aliases


def set_up(name: str) -> tuple[str, set[str]]:
    """As under pytest. Returns the alias, and the project's files that loading its apps imported."""
    if not os.environ.get(layout.DJANGO_SETTINGS):
        fix = 'name it: migrate = { django = "shop.settings" }'
        raise HermeticError("X_CONFIG_INVALID", "Django's settings module was not found", fix)
    sys.argv = ["pytest"]
    import_module("pytest")  # Settings look for it, and for its name in sys.argv.
    if os.environ.get(layout.DJANGO_CONFIGURATION):
        import_module("configurations.importer").install()
    import django
    from django.conf import settings
    from django.test.utils import setup_test_environment

    known = {aliases.database_name(alias): alias for alias in settings.DATABASES}
    if name not in known:
        fix = f"name its table after one of: {', '.join(known)}"
        raise HermeticError("X_CONFIG_INVALID", f'DATABASES has no alias "{name}"', fix)
    by_settings = _own_files()
    django.setup()
    by_the_app = _own_files() - by_settings
    setup_test_environment(debug=False)
    return known[name], by_the_app


def main(name: str) -> None:
    alias, by_the_app = set_up(name)
    from django.apps import apps
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connections

    if "dummy" in connections[alias].settings_dict["ENGINE"]:  # Left empty, for routers to avoid.
        return
    if (
        os.environ.get(layout.NO_MIGRATIONS)
        or connections[alias].settings_dict["TEST"]["MIGRATE"] is False
    ):
        settings.MIGRATION_MODULES = dict.fromkeys(app.label for app in apps.get_app_configs())
    with tracing() as executed:
        call_command("migrate", database=alias, interactive=False, run_syncdb=True, verbosity=0)
    call_command("createcachetable", database=alias, verbosity=0)
    ignore(by_the_app - executed)


def ignore(only_imported: set[str]) -> None:
    """Editing a view or a model's method must not cost a migration."""
    for file in only_imported - _shaping_the_schema():
        tell(b"i", file)


def tell(kind: bytes, path: object) -> None:
    system.append(os.environ["HERMETIC_READS"], kind + os.fsencode(str(path)) + b"\0")


def file_of(module: str) -> str:
    return os.path.abspath(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "/")  # noqa: PTH100


def _own_files() -> set[str]:
    return {file for name in list(sys.modules) if not callsite.is_library(file := file_of(name))}


@contextmanager
def tracing() -> Iterator[set[str]]:
    """The files whose code data migrations and migrate signals run. Tracing the rest would be slow."""
    from django.db.migrations import RunPython
    from django.db.models.signals import post_migrate, pre_migrate

    files: set[str] = set()

    def traced(run: Any, *args: Any, **keywords: Any) -> Any:
        before = sys.gettrace()
        sys.settrace(lambda frame, *_: files.add(frame.f_code.co_filename))
        try:
            return run(*args, **keywords)
        finally:
            sys.settrace(before)

    for owner, name in (
        (RunPython, "database_forwards"),
        (RunPython, "database_backwards"),
        (pre_migrate, "send"),
        (post_migrate, "send"),
    ):
        around(owner, name)(traced)
    yield files


def _shaping_the_schema() -> set[str]:
    """Models that have no migrations, the classes of fields, and what data migrations import."""
    from django.apps import apps
    from django.db.migrations.loader import MigrationLoader

    loader, modules = MigrationLoader(None), set()
    for app in apps.get_app_configs():
        kinds = [type(field) for model in app.get_models() for field in model._meta.local_fields]
        if app.label in loader.unmigrated_apps:
            kinds += app.get_models()
            modules.add(f"{app.name}.models")
            for missing in ("migrations", "models.py", "models"):
                tell(b"l", Path(app.path, missing))
        modules |= {base.__module__ for kind in kinds for base in kind.__mro__}
    for migration in loader.disk_migrations.values():
        kinds = [type(operation) for operation in migration.operations]
        modules |= {kind.__module__ for kind in kinds}
        file = file_of(migration.__module__)
        if not callsite.is_library(file) and any(kind.__name__.startswith("Run") for kind in kinds):
            modules |= _imports(Path(file), migration.__module__)
    return set(map(file_of, modules))


def _imports(file: Path, module: str) -> set[str]:
    found: set[str] = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            found.update(name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = module.split(".")[: -node.level] if node.level else []
            source = ".".join([*start, *filter(None, [node.module])])
            found.update([source], (f"{source}.{name.name}" for name in node.names))
    return found


if __name__ == "__main__":
    _, database, *folders = sys.argv
    sys.path[:0] = folders
    try:
        main(database)
    except HermeticError as error:
        sys.exit(str(error))
