"""Django under pytest: pytest-django's fixtures get real commits, and without it we set Django up."""

import os
import sys
from collections.abc import Callable, Generator
from importlib import import_module
from typing import Any

import pytest

from hermetic import layout
from hermetic.config import PRIMARY
from hermetic.errors import HermeticError
from hermetic.integrations.django import aliases, setup, testcases, transactions
from hermetic.integrations.django.testcases import Mode
from hermetic.patching import when_imported
from hermetic.plugin import django_db, selection
from hermetic.sandbox import Sandbox


class Django:
    def __init__(self, sandbox: Sandbox, stop: Callable[[HermeticError], BaseException]) -> None:
        self._sandbox, self._config = sandbox, sandbox.config
        primary = self._config.databases[PRIMARY]
        self._declared = setup.migrates(self._config)
        self._settings = os.environ.get(layout.DJANGO_SETTINGS)
        Mode.reset = primary.reset == "test"
        Mode.migrated = primary.migrate is not None
        setup.tie(sandbox, stop)
        when_imported("django.db.backends.base.creation", testcases.creation)
        when_imported("django.test.testcases", testcases.install)
        when_imported("django.test.testcases", transactions.install)

    def set_up(self, config: pytest.Config) -> None:
        """What pytest-django does before conftest is imported, if it is not there to."""
        if self._declared and self._settings:
            sys.path += [
                path for path in layout.import_paths(self._config.root) if path not in sys.path
            ]
            if not _has_pytest_django(config):
                import_module("django").setup()
                config.pluginmanager.register(_WithoutPytestDjango(), "hermetic-django-alone")

    def pytest_configure(self) -> None:
        """A conftest may have chosen other settings than those that were migrated and loaded."""
        chosen = os.environ.get(layout.DJANGO_SETTINGS)
        differs = self._declared and self._settings and chosen != self._settings
        if differs and layout.DJANGO_SETTINGS not in layout.tests_variables(self._config.root):
            raise aliases.refuse(
                HermeticError(
                    "X_CONFIG_INVALID",
                    f"the tests choose the settings {chosen}, after {self._settings} were migrated",
                    f'write migrate = {{ django = "{chosen}" }} under [tool.hermetic.database]',
                )
            )

    def pytest_plugin_registered(self, plugin: object, manager: pytest.PytestPluginManager) -> None:
        """Of two fixtures with one name the later wins, and conftest's come later still."""
        if getattr(plugin, "__name__", "") == "pytest_django.plugin":
            manager.register(django_db, "hermetic-django-db")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        config = self._config
        Mode.commits = not selection.listed(item, config.root, config.keep_rollback)


def _has_pytest_django(config: pytest.Config) -> bool:
    plugins = config.pluginmanager.get_plugins()
    return any(getattr(plugin, "__name__", "") == "pytest_django.plugin" for plugin in plugins)


class _WithoutPytestDjango:
    def pytest_configure(self, config: pytest.Config) -> None:
        if _has_pytest_django(config):  # A conftest has asked for it.
            config.pluginmanager.unregister(self)
            return
        config.addinivalue_line(
            "markers", "django_db: not needed, since every test has the database"
        )
        config.add_cleanup(setup.test_environment())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        from django.core import mail
        from django.db import connections
        from django.test import TestCase

        from hermetic.integrations.django.connections import tidy

        getattr(mail, "outbox", []).clear()
        case: Any = getattr(item, "cls", None)
        if not (case and issubclass(case, TestCase)):
            for connection in connections.all(initialized_only=True):
                if connection.vendor == "postgresql":
                    tidy(connection)
        return (yield)
