"""Show refused connections, which a pool or a catch-all may have hidden from the test."""

from collections.abc import Generator

import pytest

from hermetic.postgres import guard

_ATTRIBUTE = "hermetic_refusals"
_MOST_LISTED = 10
_AT_IMPORT = "while importing"
_UNREPORTED = pytest.StashKey[dict[str, str]]()


def _take(config: pytest.Config, where: str) -> dict[str, str]:
    """The refusals that no report carries yet, each with where it happened."""
    taken = config.stash.setdefault(_UNREPORTED, {})
    while guard.refusals:  # One by one, since a pool's thread may be adding more.
        taken.setdefault(str(guard.refusals.pop(0)), where)
    return taken


def _explain_failure(report: pytest.TestReport | pytest.CollectReport, refusals: list[str]) -> None:
    if refusals and "X_DB_FOREIGN:" not in report.longreprtext:
        report.sections.append(("refused connections", "\n".join(refusals)))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    refusals = _take(collector.config, _AT_IMPORT)
    if report.failed:
        _explain_failure(report, list(refusals))
        refusals.clear()
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    refusals = _take(item.config, report.nodeid)
    if refusals and (report.failed or report.when != "setup"):
        if report.failed:
            _explain_failure(report, list(refusals))
        else:
            setattr(report, _ATTRIBUTE, dict(refusals))  # xdist carries it to the controller.
        refusals.clear()
    return report


def pytest_terminal_summary(
    terminalreporter: "pytest.TerminalReporter", config: pytest.Config
) -> None:
    refusals = dict(_take(config, "outside any test"))
    for reports in terminalreporter.stats.values():
        for report in reports:
            refusals |= getattr(report, _ATTRIBUTE, {})
    if refusals:
        terminalreporter.section("refused connections that failed no test", yellow=True)
        for refusal, where in list(refusals.items())[:_MOST_LISTED]:
            terminalreporter.line(f"{where}\n{refusal}")
        if len(refusals) > _MOST_LISTED:
            terminalreporter.line(f"... and {len(refusals) - _MOST_LISTED} more")
