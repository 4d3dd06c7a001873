"""Put coded errors into pytest's reports, keep secrets out of them, and write them as JSON."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from hermetic import ledger, redact
from hermetic.errors import HermeticError, nearest
from hermetic.plugin.choosing import CHOICE
from hermetic.plugin.order import REPLAY

Finding = dict[str, str | None]
Report = pytest.TestReport | pytest.CollectReport
_NO_FIXTURE = re.compile(r"fixture '(.*)' not found\n.*available fixtures: (.+)")
_NO_TALLY: dict[str, object] = {"types": {}, "collected": None} | dict.fromkeys(
    ("total", "selected", "deselected"), 0
)


def write(path: Path, findings: Sequence[Finding], **more: object) -> None:
    path.write_text(json.dumps({"findings": findings, **more}))


def fail_with(report: Report, errors: Sequence[HermeticError]) -> None:
    """Fail a report with no traceback. An error that it already holds stays in front."""
    text = "\n\n".join(map(str, errors))
    if report.failed:
        report.sections.append(("hermetic", text))
    else:
        report.outcome, report.longrepr = "failed", text
        vars(report).pop("wasxfail", None)
    _note(report, errors)


def replace_failure(report: Report, error: HermeticError) -> None:
    report.longrepr = str(error)
    _note(report, [error])


def _add_swallowed(report: Report) -> None:
    if errors := ledger.take():
        shown = report.longreprtext if report.failed else ""
        if errors := [error for error in errors if str(error).partition("\n")[0] not in shown]:
            fail_with(report, errors)


def _name_the_nearest_fixture(report: Report) -> None:
    if report.failed and (found := _NO_FIXTURE.search(report.longreprtext)):
        meant = nearest(found[1], [name for name in found[2].split(", ") if name[0] != "_"])
        cause, fix = f"there is no fixture {found[1]!r}", f"write {meant!r}, or define it"
        fail_with(report, [HermeticError("X_TEST_FIXTURE_UNKNOWN", cause, fix)])


def _note(report: Report, errors: Sequence[HermeticError]) -> None:
    """xdist carries a report's extra attributes to the controller."""
    findings = [error.finding() | {"at": error.at or report.nodeid} for error in errors]
    vars(report).setdefault("hermetic_findings", []).extend(findings)
    vars(report).setdefault("hermetic_meta", []).extend(error.meta for error in errors)


class Results:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._findings: list[Finding] = []
        self._counts: Counter[str] = Counter()
        self._failed: dict[str, list[object]] = {}
        self._ended: set[str] = set()
        self._stopped = False
        self._keywords: dict[str, Any] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and isinstance(call.excinfo.value, HermeticError) and report.failed:
            _note(report, [call.excinfo.value])
        elif call.excinfo and call.excinfo.errisinstance(pytest.FixtureLookupError):
            _name_the_nearest_fixture(report)
        _add_swallowed(report)
        if report.failed or report.sections:
            _mask(report)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self,
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        _add_swallowed(report)
        if report.failed:
            _mask(report)
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._count(report, "errors")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # pytest keeps all three of a test's reports, each with its own copy of these.
        first: Any = self._keywords.setdefault(report.nodeid, report.keywords)
        if report.keywords == first:
            report.keywords = first
        if report.when not in ("setup", "call"):  # A teardown, or xdist's word of a crash.
            del self._keywords[report.nodeid]
            self._ended.add(report.nodeid)
        if report.failed:
            self._count(report, "errors" if report.when in ("setup", "teardown") else "failed")
        elif (report.skipped or report.when == "call") and not hasattr(report, "context"):
            # One with a context is a subtest's.
            self._counts[report.outcome] += 1

    def _count(self, report: Report, outcome: str) -> None:
        self._counts[outcome] += 1
        if self._path:
            self._failed.setdefault(report.nodeid, []).extend(getattr(report, "hermetic_meta", ()))
            crash = getattr(report.longrepr, "reprcrash", None)
            cause = crash.message if crash else report.longreprtext
            failed = HermeticError("X_TEST_FAILED", cause, f"pytest {shlex.quote(report.nodeid)}")
            default = [failed.finding() | {"at": report.nodeid}]
            self._findings += getattr(report, "hermetic_findings", default)

    def pytest_keyboard_interrupt(self) -> None:
        """Also called for pytest.exit(), which can choose a status of 0."""
        self._stopped = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        if hasattr(config, "workerinput"):
            return
        tests, tally, _ = config.stash.get(CHOICE, ((), _NO_TALLY, None))
        idle_shard = config.option.hermetic_shard and tally["total"] and not tally["deselected"]
        if idle_shard and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
        if self._path:
            write(
                self._path,
                self._findings,
                counts=self._counts,
                failed=self._failed,
                replay=config.stash.get(REPLAY, None),
                finished=sum(test.nodeid in self._ended for test in tests),
                stopped=self._stopped,
                **tally,
            )


def _mask(report: Report) -> None:
    """A driver's traceback shows its arguments, and so the password."""
    report.longrepr = _masked(report.longrepr, set())
    report.sections = _masked(report.sections, set())


def _masked(part: Any, seen: set[int]) -> Any:
    if isinstance(part, str):
        return redact.known(part)
    if type(part) in (list, tuple):
        return type(part)(_masked(item, seen) for item in part)
    if hasattr(part, "toterminal") and id(part) not in seen:
        seen.add(id(part))
        vars(part).update({name: _masked(item, seen) for name, item in vars(part).items()})
    return part
