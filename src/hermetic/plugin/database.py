"""What the database adds to a test's report: its changes, its leaks, idle policies and --keep-db."""

import re
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from hermetic.config import PRIMARY
from hermetic.database import ties
from hermetic.errors import NO_SPACE, HermeticError, disk_full
from hermetic.plugin.results import fail_with
from hermetic.plugin.scopes import Boundaries
from hermetic.sandbox import Sandbox

CHANGES_PER_TABLE = 20
_DISK_FULL = re.compile(rf"^E .*could not .*: ({NO_SPACE})", re.M)
_LEAKS = ("X_DB_LOCK_LEAK", "X_TEST_REGISTRY_LEAK")
_EXEMPTIONS = "hermetic_exemptions"
_FAILED = pytest.StashKey[bool]()


class DatabaseReports:
    def __init__(self, sandbox: Sandbox, boundaries: Boundaries) -> None:
        self._sandbox, self._boundaries = sandbox, boundaries
        self._keep = False
        self._kept: pytest.Item | None = None
        self._has_tested = False
        self._exemptions: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        self._keep = config.option.keep_db and bool(self._sandbox.hosts)
        if self._keep:
            from hermetic.database import kept

            config.option.maxfail = 1
            if not hasattr(config, "workerinput"):
                kept.discard(self._sandbox.config)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "teardown":
            self._has_tested = True
            self._report_errors(item, report)
        elif report.failed and not self._sandbox.broken:
            item.stash[_FAILED] = True
            self._stop_if_disk_is_full(item, report)
            self._show_changes(report)
            self._keep_database(item)
        if self._kept is item and report.failed:
            report.sections.append(("database kept", "open it with: hermetic db shell"))
        return report

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        """pytest ends wider fixtures, and so the test's rows, before it tells of a failure here."""
        __tracebackhide__ = True
        try:
            if self._keep:
                item.session._setupstate.teardown_exact(item.parent)  # type: ignore[arg-type]
        except (Exception, pytest.fail.Exception):
            self._keep_database(item)
            yield
            raise
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        cut_short = self._sandbox.broken or exitstatus > pytest.ExitCode.TESTS_FAILED
        if cut_short or not (self._has_tested and self._sandbox.hosts):
            return
        from hermetic.database import policies

        for name, database in self._sandbox.databases.items():  # None is open in a dry run.
            with suppress(HermeticError):  # A lost server has failed a test already.
                found = policies.exemptions(database, self._sandbox.hosts[name].database.table)
                self._exemptions += map(str, found)
        getattr(session.config, "workeroutput", {})[_EXEMPTIONS] = self._exemptions

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if found := getattr(node, "workeroutput", {}).get(_EXEMPTIONS):
            self._exemptions = found

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._exemptions:
            terminalreporter.section("row security that these tests did not meet", yellow=True)
            terminalreporter.line(self._exemptions[0])
            if more := len(self._exemptions) - 1:
                terminalreporter.line(f"... and {more} more, which `hermetic doctor` lists")

    def _report_errors(self, item: pytest.Item, report: pytest.TestReport) -> None:
        errors = list({str(error): error for error in self._boundaries.take_errors()}.values())
        if not errors:
            return
        # What a failed test leaves open follows from its failure, and is not a second one.
        if _FAILED in item.stash and all(error.code in _LEAKS for error in errors):
            report.sections.append(("hermetic teardown", "\n".join(map(str, errors))))
        else:
            fail_with(report, errors)

    def _stop_if_disk_is_full(self, item: pytest.Item, report: pytest.TestReport) -> None:
        """Every later test would fail too, each in its driver's own words."""
        if _DISK_FULL.search(report.longreprtext):
            item.session.shouldfail = "the test server's disk is full"
            fail_with(report, [disk_full("the test server's folder")])

    def _show_changes(self, report: pytest.TestReport) -> None:
        for name, host in self._sandbox.hosts.items():
            if host.database.isolation == "clone":
                continue
            try:
                changes = self._sandbox.changes(name, CHANGES_PER_TABLE + 1)
            except HermeticError:
                continue  # The test's own failure leads. A lost server is reported at teardown.
            lines, shown = [], dict.fromkeys((change.table for change in changes), 0)
            for change in changes:
                shown[change.table] += 1
                if shown[change.table] <= CHANGES_PER_TABLE:
                    lines.append(repr(change))
                elif shown[change.table] == CHANGES_PER_TABLE + 1:
                    lines.append(f"... and more in {change.table}")
            if tie := ties.describe(changes, self._sandbox.controls.timeline.stood_at):
                report.sections.append(("frozen clock", tie))
            if lines:
                title = "database changes" if name == PRIMARY else f"database changes in {name}"
                report.sections.append((title, "\n".join(lines)))

    def _keep_database(self, item: pytest.Item) -> None:
        if self._keep and not self._sandbox.broken:
            self._keep = False
            try:
                self._boundaries.errors += self._sandbox.keep(item.nodeid)
            except HermeticError as error:
                self._boundaries.errors.append(error)
            else:
                self._kept = item
