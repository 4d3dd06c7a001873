"""The plugins that run and report tests, with or without a sandbox."""

import os
import traceback
from argparse import Namespace
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import pytest

from hermetic.config import TEST_TYPES, Config
from hermetic.errors import HermeticError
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


def require_a_worker(options: Namespace) -> None:
    """Files are isolated by replacing workers, so that needs one even in a serial run."""
    if not options.hermetic_isolate:
        return
    if not hasattr(options, "tx"):
        cause, fix = "isolating files needs pytest-xdist", "remove -p no:xdist"
        raise pytest.UsageError(str(HermeticError("X_CONFIG_INVALID", cause, fix)))
    if options.tx and options.numprocesses is None:
        options.distload = True
    else:
        options.numprocesses = options.numprocesses or 1


class Roles:
    """Registers what a worker needs, or a controller, once it is known which this is."""

    def __init__(self, project: Config) -> None:
        self._project = project

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        if not hasattr(config, "workerinput"):
            require_a_worker(config.option)
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None]:
        self._take_role(session.config)
        try:
            return (yield)
        except (EOFError, BrokenPipeError):
            if "execnet" not in traceback.format_exc():
                raise
            error = HermeticError("X_WORKER_DIED", "a worker died as it started", "pytest -n0")
            raise pytest.UsageError(str(error)) from None

    def _take_role(self, config: pytest.Config) -> None:
        register = config.pluginmanager.register
        if given := getattr(config, "workerinput", None):
            if "hermetic_channel" in given:
                from hermetic.plugin.worker import Worker

                register(Worker(config, self._project, given), "hermetic-worker")
            return
        register(measuring.Recording(self._project), "hermetic-recording")
        if config.pluginmanager.has_plugin("dsession"):
            from hermetic.plugin.controller import Controller

            register(Controller(config, self._project), "hermetic-controller")
