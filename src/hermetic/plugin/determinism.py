"""What the clock and the seeds need of pytest outside tests."""

import pytest

from hermetic import instants
from hermetic.determinism import wallclock
from hermetic.errors import HermeticError
from hermetic.plugin import markers
from hermetic.sandbox import Sandbox


class Determinism:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def pytest_configure(self, config: pytest.Config) -> None:
        for line in markers.HELP:
            config.addinivalue_line("markers", line)
        # pytest reads its reports' start and stop times here, and before 8.4 the run's duration.
        patch = pytest.MonkeyPatch()
        patch.setattr("_pytest.timing.time", lambda: wallclock.real_ns() / 1e9)
        config.add_cleanup(patch.undo)

    def pytest_report_header(self) -> str:
        config = self._sandbox.config
        now = instants.as_datetime(config.now).isoformat().replace("+00:00", "Z")
        clock = {"frozen": f"frozen at {now}", "ticking": f"ticking from {now}", "real": "real"}
        return f"hermetic: clock {clock[config.clock]}, seed {config.seed}"

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """What a file draws at import, as for parameters, does not depend on other files."""
        if isinstance(collector, pytest.File | pytest.Directory):
            try:
                self._sandbox.controls.reseed(f"the import of {collector.nodeid}")
            except HermeticError as error:
                raise pytest.UsageError(str(error)) from None
