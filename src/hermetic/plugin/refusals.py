"""Show refused connections, which a pool or a catch-all may have hidden from the test."""

from collections.abc import Generator

import pytest

from hermetic.postgres import guard

_ATTRIBUTE = "hermetic_refusals"
_MOST_LISTED = 10


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if guard.refusals and (report.failed or report.when != "setup"):
        refusals = list(dict.fromkeys(map(str, guard.refusals)))
        guard.refusals.clear()
        if not report.failed:
            setattr(report, _ATTRIBUTE, refusals)
        elif "X_DB_FOREIGN" not in report.longreprtext:
            report.sections.append(("refused connections", "\n".join(refusals)))
    return report


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter") -> None:
    tests = {
        refusal: report.nodeid
        for reports in terminalreporter.stats.values()
        for report in reports
        for refusal in getattr(report, _ATTRIBUTE, ())
    }
    if tests:
        terminalreporter.section("refused connections that failed no test", yellow=True)
        for refusal, test in list(tests.items())[:_MOST_LISTED]:
            terminalreporter.line(f"{test}\n{refusal}")
