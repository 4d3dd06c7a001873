"""The plugins that run and report tests, with or without a sandbox."""

import os
from contextlib import suppress
from pathlib import Path

import pytest

from hermetic.config import TEST_TYPES, Config
from hermetic.plugin import choosing, deadlines, doing, measuring, results


def register(config: pytest.Config, project: Config, report: Path | None) -> None:
    for name in TEST_TYPES:
        config.addinivalue_line("markers", f"{name}: run by `hermetic test {name}`")
    config.pluginmanager.register(results.Results(report), "hermetic-results")
    config.pluginmanager.register(choosing.Choosing(project), "hermetic-choosing")
    config.pluginmanager.register(Roles(project), "hermetic-roles")
    if folder := os.environ.get(doing.VARIABLE):
        with suppress(OSError):  # Whoever would have read it is gone.
            config.pluginmanager.register(doing.Doing(folder), "hermetic-doing")
    deadlines.register(config, project)


class Roles:
    """Registers what a worker needs, or a controller, once it is known which this is."""

    def __init__(self, project: Config) -> None:
        self._project = project

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config = session.config
        register = config.pluginmanager.register
        if given := getattr(config, "workerinput", None):
            if channel := given.pop("hermetic_channel", None):
                register(measuring.Reporting(channel), "hermetic-reporting")
            return
        register(measuring.Recording(self._project), "hermetic-recording")
        if config.pluginmanager.has_plugin("dsession"):
            from hermetic.plugin.controller import Controller

            register(Controller(config, self._project), "hermetic-controller")
