"""Open the sandbox before any conftest is imported, and register the other plugins."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from hermetic import config as configuration
from hermetic import layout, patching
from hermetic.determinism import replays
from hermetic.errors import HermeticError
from hermetic.network import sealing
from hermetic.network.kernel.launch import Supervisor
from hermetic.plugin import deadlines, results, running
from hermetic.sandbox import Sandbox

_FINDING = "hermetic-finding: "


def activate(config: pytest.Config) -> None:
    options = config.known_args_namespace
    report = Path(options.hermetic_report).absolute() if options.hermetic_report else None
    with _as_usage_error(report):
        project = _load(config)
        if project is None:
            return
        if not project.sandbox:
            running.register(config, project, report)
            return
        if options.hermetic_replay:
            project = replays.load(Path(options.hermetic_replay)).applied_to(project)
        patching.lead()
        _heed_pytest_django(config)
        idle = deadlines.runs_no_test(options)
        running.require_a_worker(options)
        controller = _is_controller(options)
        supervisor = Supervisor(_no_kernel_layer(project))
        config.add_cleanup(supervisor.abandon)
        sandbox = Sandbox(project)
        sandbox.open(standby=idle or controller, preload=["hermetic.plugin.features"])
        config.add_cleanup(sandbox.close)
        if controller and not idle:
            for host in sandbox.hosts.values():
                host.prepare()  # Once, here, so that a failing migration is reported once.
        if _has_remote_workers(options):
            sandbox.gate.policy.open = True  # Each seals itself, and this process must reach them.
        sandbox.seal(supervisor)
    startup = Startup(sandbox, report, idle=idle, controller=controller)
    config.pluginmanager.register(startup, "hermetic-startup")
    from hermetic.plugin import features

    features.register(config, sandbox, supervisor, report, partial(_usage_error, report))


def _heed_pytest_django(config: pytest.Config) -> None:
    """It acts on these options only after we have migrated."""
    names = {"ds": layout.DJANGO_SETTINGS, "dc": layout.DJANGO_CONFIGURATION}
    for name in names.values():
        with suppress(ValueError):  # It is not installed.
            if given := config.getini(name):
                os.environ.setdefault(name, given)
    for option, name in (names | {"nomigrations": layout.NO_MIGRATIONS}).items():
        if given := getattr(config.known_args_namespace, option, None):
            os.environ[name] = str(given)


def _no_kernel_layer(project: configuration.Config) -> str | None:
    if not project.kernel_seal:
        return "kernel_seal = false"
    return "the network is open" if sealing.is_lifted() else None


def _has_remote_workers(options: Namespace) -> bool:
    specs = getattr(options, "tx", None) or ()
    return _is_controller(options) and any("popen" not in spec or "via=" in spec for spec in specs)


def _load(config: pytest.Config) -> configuration.Config | None:
    """The root folder's project, or else one below it that pytest was started in."""
    here = config.invocation_params.dir
    found = configuration.load(config.rootpath)
    return found or (configuration.load(here) if here.is_relative_to(config.rootpath) else None)


def _is_controller(options: Namespace) -> bool:
    """Whether xdist will leave the tests to workers. They are given its options too."""
    wanted = getattr(options, "numprocesses", None)
    if _is_worker() or getattr(options, "usepdb", False):
        return False
    if wanted is None:
        spread = getattr(options, "dist", "no") != "no" or getattr(options, "distload", False)
        return bool(getattr(options, "tx", None)) and spread
    return bool(wanted)


def _is_worker() -> bool:
    """A controller that a worker's test starts is taken for one too, which costs it a server."""
    return "PYTEST_XDIST_WORKER" in os.environ


@contextmanager
def _as_usage_error(report: Path | None) -> Iterator[None]:
    """pytest prints this kind of error without a traceback."""
    try:
        yield
    except HermeticError as error:
        raise _usage_error(report, error) from None
    except KeyboardInterrupt:
        raise SystemExit(pytest.ExitCode.INTERRUPTED) from None


def _usage_error(report: Path | None, error: HermeticError) -> pytest.UsageError:
    if report:
        results.write(report, [error.finding()])
    usage = pytest.UsageError(str(error))
    # Of a worker that fails this early, xdist passes on only the text of the traceback.
    usage.add_note(_FINDING + json.dumps(error.finding()))
    return usage


class Startup:
    def __init__(
        self, sandbox: Sandbox, report: Path | None, *, idle: bool, controller: bool
    ) -> None:
        self._sandbox, self._report = sandbox, report
        self._idle, self._controller = idle, controller
        self._failure: HermeticError | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """A conftest can call the workers off, and the tests then run here after all."""
        distributed = session.config.pluginmanager.has_plugin("dsession")
        if self._controller and not self._idle and not distributed:
            with _as_usage_error(self._report):
                self._sandbox.wake()

    def pytest_report_header(self) -> list[str]:
        hosts = {} if self._idle else self._sandbox.hosts
        return [
            f"hermetic: {'' if name == configuration.PRIMARY else f'{name}: '}{host.describe()}"
            for name, host in hosts.items()
        ]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[object]) -> None:
        with _as_usage_error(self._report):
            for host in self._sandbox.hosts.values():
                host.require_connections(len(specs))

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_testnodedown(self, error: object) -> None:
        """Report a worker that could not start once, where xdist would go on replacing it."""
        for line in str(error).splitlines():
            if line.startswith(_FINDING):
                self._failure = HermeticError(**json.loads(line.removeprefix(_FINDING)))
                raise pytest.UsageError(str(self._failure))

    def pytest_unconfigure(self) -> None:
        if self._failure and self._report:
            results.write(self._report, [self._failure.finding()])
