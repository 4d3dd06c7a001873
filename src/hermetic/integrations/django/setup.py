"""Point Django at a sandbox's databases, and start it as its test runner would."""

import os
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

from hermetic import layout
from hermetic.config import PRIMARY, Config
from hermetic.errors import HermeticError
from hermetic.integrations.django import aliases
from hermetic.patching import when_imported
from hermetic.sandbox import Sandbox


def migrates(config: Config) -> bool:
    primary = config.databases.get(PRIMARY)
    return bool(primary and primary.migrate and primary.migrate.kind == "django")


def settings_of(config: Config) -> str | None:
    """The settings module of a project that Django migrates."""
    return os.environ.get(layout.DJANGO_SETTINGS) if migrates(config) else None


def tie(sandbox: Sandbox, stop: Callable[[HermeticError], BaseException]) -> None:
    primary = sandbox.config.databases[PRIMARY]
    migrate = primary.migrate if migrates(sandbox.config) else None
    aliases.add = lambda name: sandbox.add(replace(primary, name=name, migrate=migrate))
    aliases.refuse, aliases.allow_sqlite = stop, sandbox.config.allow_sqlite
    when_imported("django.db.utils", aliases.install)


def test_environment() -> Callable[[], None]:
    """Returns what undoes it."""
    databases = import_module("django.db").connections.settings
    aliases.refuse_other_engines(import_module("django.db.backends.base.base"), databases)
    utils = import_module("django.test.utils")
    utils.setup_test_environment(debug=False)
    undo: Callable[[], None] = utils.teardown_test_environment
    return undo


def start(adjust: Callable[[Any], None]) -> None:
    """`adjust` is given the settings before any of the project's apps is loaded."""
    if os.environ.get(layout.DJANGO_CONFIGURATION):
        import_module("configurations.importer").install()
    adjust(import_module("django.conf").settings)
    import_module("django").setup()
    test_environment()
