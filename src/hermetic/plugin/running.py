"""The plugins that run and report tests, with or without a sandbox."""

from pathlib import Path

import pytest

from hermetic.config import TEST_TYPES, Config
from hermetic.plugin import deadlines, results


def register(config: pytest.Config, project: Config, report: Path | None) -> None:
    for name in TEST_TYPES:
        config.addinivalue_line("markers", f"{name}: run by `hermetic test {name}`")
    config.pluginmanager.register(results.Results(report), "hermetic-results")
    deadlines.register(config, project)
