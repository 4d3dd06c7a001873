import os
import shutil
import signal

import pytest
from projects import Project

from hermetic import cache
from hermetic.config import POSTGRES_MAJORS

# A shell starts a background job with Ctrl-C ignored, and our projects would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

OLDEST, NEWEST = str(POSTGRES_MAJORS[0]), str(POSTGRES_MAJORS[-1])


def pytest_configure(config):
    config.addinivalue_line("markers", "oldest_too: its `major` is also our oldest Postgres")
    config.addinivalue_line("markers", "in_full: slow, and run only by `scripts/test --full`")


def pytest_collection_modifyitems(config, items):
    if not os.environ.get("HERMETIC_TEST_MAJORS"):
        slow = [item for item in items if item.get_closest_marker("in_full")]
        items[:] = [item for item in items if item not in slow]
        config.hook.pytest_deselected(items=slow)


def pytest_generate_tests(metafunc):
    """`major` is the newest Postgres, and under `scripts/test --full` each in turn."""
    if "major" in metafunc.fixturenames:
        usual = (
            [OLDEST, NEWEST] if metafunc.definition.get_closest_marker("oldest_too") else [NEWEST]
        )
        metafunc.parametrize("major", os.environ.get("HERMETIC_TEST_MAJORS", "").split() or usual)


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """A cache of this run's own, which borrows the Postgres binaries that are already there."""
    home = tmp_path_factory.mktemp("cache")
    cache.binaries_home().mkdir(parents=True, exist_ok=True)
    (home / "postgres").symlink_to(cache.binaries_home())
    ours = ("PG", "PYTEST_", "HERMETIC_", "DATABASE_URL", "TEST_DATABASE_URL")
    inherited = {name: to for name, to in os.environ.items() if not name.startswith(ours)}
    for name in ("CI", "BUILD_NUMBER"):  # With either, pytest prints each failure twice.
        inherited.pop(name, None)
    return inherited | {
        "HERMETIC_CACHE_DIR": str(home),
        # Finding the other plugins would be half of each start. See Project.plugins.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "-p hermetic -p xdist",
        "HERMETIC_TEST_PACE": "20",
        "HERMETIC_SLOTS": "0",
        "COLUMNS": "200",
    }


@pytest.fixture
def project(tmp_path, environment):
    project = Project(tmp_path / "project", environment)
    yield project
    # Each template is 30 MB that the kernel would go on to write out.
    shutil.rmtree(project.cache_folder / "templates", ignore_errors=True)
