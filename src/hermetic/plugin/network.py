"""The seal's part in a pytest run: its header, its phases, and the cassettes' bookkeeping."""

import atexit
import os
import sys
from collections.abc import Generator
from functools import cached_property
from typing import TYPE_CHECKING

import pytest

from hermetic import hooks, ledger
from hermetic.doubles import mail
from hermetic.errors import HermeticError
from hermetic.integrations.django import mail as django_mail
from hermetic.network.handle import Network
from hermetic.network.kernel.launch import Supervisor, lost
from hermetic.plugin.order import steady_id
from hermetic.plugin.results import fail_with
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from hermetic.network.cassettes import Deck

_USED = "hermetic_cassettes"
_NARROWING = (
    *("keyword", "markexpr", "lf", "deselect", "ignore", "ignore_glob"),
    *("hermetic_replay", "hermetic_type", "hermetic_shard"),
)


class Seal:
    def __init__(self, sandbox: Sandbox, supervisor: Supervisor) -> None:
        self._sandbox, self._supervisor = sandbox, supervisor
        self.network = Network(sandbox.gate, self.deck)
        self.mail = mail.of(sandbox.gate)
        django_mail.install(self.mail._accept)
        self._item: pytest.Item | None = None
        self._used: set[str] = set()
        self._files: set[str] = set()
        self._all_ran = True
        atexit.register(_report_at_exit, os.getpid())

    @cached_property
    def _deck(self) -> "Deck":
        from hermetic.network.cassettes import Deck

        return Deck(self._sandbox.gate, self._sandbox.controls.timeline)

    def deck(self) -> "Deck":
        """The cassettes of the running test."""
        assert self._item is not None
        self._deck.test, self._deck.test_file = steady_id(self._item), self._item.path
        return self._deck

    def pytest_report_header(self) -> str:
        if self._sandbox.gate.policy.open:
            return "hermetic: network NOT SEALED (HERMETIC_ALLOW_NET)"
        if why := self._supervisor.off:
            open_to = "native clients such as gRPC and libcurl, and children other than Python"
            return f"hermetic: network sealed in Python, and open to {open_to} (no kernel layer: {why})"
        return "hermetic: network sealed, in Python and by the kernel"

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            ledger.enter(f"This happened while {collector.nodeid} was imported.")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._item = item
        self.mail._catch("mail" in getattr(item, "fixturenames", ()))
        hooks.mend()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        hooks.mend()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and not self._supervisor.answers():
            item.session.shouldfail = "the seal's supervisor is gone"
            fail_with(report, [lost()])
        if "_deck" in vars(self):
            self._deck.failures += not report.passed
            if report.when == "teardown":
                self._put_cassettes_away(report)
        return report

    def _put_cassettes_away(self, report: pytest.TestReport) -> None:
        from hermetic.network import recordings

        deck = self._deck
        setattr(report, _USED, [str(path) for path in deck.used])  # xdist carries it.
        try:
            for path, (content, failures) in deck.unsaved.items():
                if failures == deck.failures:
                    recordings.save(path, content)
        except HermeticError as error:
            fail_with(report, [error])
        deck.used, deck.unsaved = [], {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._all_ran &= report.passed
        if report.when == "teardown":
            self._used.update(getattr(report, _USED, ()))
            self._files.add(report.fspath)

    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter", config: pytest.Config, exitstatus: int
    ) -> None:
        """Only after a whole, green run is it known which cassettes no test uses."""
        narrowed = any(getattr(config.option, name, None) for name in _NARROWING)
        named = config.args_source is config.ArgsSource.ARGS
        if exitstatus or narrowed or not self._all_ran or terminalreporter.stats.get("skipped"):
            return
        given = [config.invocation_params.dir / name for name in config.args] if named else []
        roots = given or [config.invocation_params.dir]
        folders = {folder for name in self._files for folder in (config.rootpath / name).parents}
        unused = {
            path
            for folder in folders
            if any(folder.is_relative_to(root) for root in roots)
            for pattern in ("__cassettes__/**/*.json", "*/__cassettes__/**/*.json")
            for path in folder.glob(pattern)
            if str(path) not in self._used and (pattern[0] != "*" or folder != config.rootpath)
        }
        if unused:
            terminalreporter.section("cassettes that no test used", yellow=True)
            for path in sorted(unused):
                terminalreporter.line(os.path.relpath(path, config.invocation_params.dir))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        ledger.enter("This happened after the last test, or at exit.")


def _report_at_exit(process: int) -> None:
    """Registered before conftest is imported, so it runs after the app's own exit handlers."""
    if os.getpid() == process and (errors := ledger.take()):
        import ctypes

        print(*errors, sep="\n", file=sys.__stderr__)
        # Python has settled its exit status by now. This changes it once Python is done.
        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc._exit, ctypes.c_void_p(pytest.ExitCode.TESTS_FAILED), None)
