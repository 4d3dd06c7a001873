"""The pytest plugin that the gate adds: it stops a run that could only tell part of the truth."""

import json
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from hermetic.errors import HermeticError
from hermetic.verify.coverage.recorder import NAME

# What they run depends on an earlier run, or is no test at all.
_PARTIAL = {
    "lf": "--lf",
    "stepwise": "--stepwise",
    "testmon": "--testmon",
    "collectonly": "--collect-only",
    "setuponly": "--setup-only",
    "setupplan": "--setup-plan",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--hermetic-measured", action="store_true", help="set by `hermetic verify`")
    parser.addoption("--hermetic-played", help="set by `hermetic verify`")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    """Python 3.11 has room for one tracer, so pytest-cov rests while the gate measures."""
    options = early_config.known_args_namespace
    if options.hermetic_measured:
        options.cov_source = []  # Its own --no-cov fails each test that is marked no_cover.
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    for name, option in _PARTIAL.items():
        if config.getoption(name, False):
            raise pytest.UsageError(f"{option} leaves tests unrun: take it out of pytest's addopts")
    if config.getoption("hermetic_measured"):
        config.pluginmanager.register(_Measured())
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Played(Path(config.getoption("hermetic_played"))))


class _Played:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._cassettes: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._cassettes.update(getattr(report, "hermetic_cassettes", ()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._path.write_text(json.dumps(sorted(self._cassettes)))


class _Measured:
    def pytest_runtest_makereport(self) -> None:
        _recording()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        yield
        if not _recording():
            tracer = sys.gettrace()
            why = f"{tracer!r} has taken its place" if tracer else "it did not start"
            raise HermeticError(
                "X_COVERAGE_UNMEASURED",
                f"coverage is not being recorded in this process: {why}",
                "restore the earlier tracer after any sys.settrace(), and keep PYTHONPATH for workers",
            )


def _recording() -> bool:
    recorder = sys.modules.get(NAME)
    return bool(recorder and recorder.recording())
