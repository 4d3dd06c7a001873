"""The pytest entry point. In a project without [tool.hermetic] it adds options and nothing else.

PYTEST_DONT_REWRITE
"""

import re
import sys
from collections.abc import Generator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from time import perf_counter, process_time

import pytest

STARTED = perf_counter() - process_time()
"""About when this process began, since so far it has only imported."""
# In a table's header or as a key, and not merely as a requirement.
_MENTION = rb"""(?mi)^[^\w\n\[]*\[.*hermetic|hermetic["']?\s*(\.|=[^=])"""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hermetic")
    group.addoption(
        "--keep-db",
        action="store_true",
        help="stop at the first failure, and keep its database for `hermetic db shell`",
    )
    group.addoption("--hermetic-report", metavar="PATH", help="write the results there as JSON")
    group.addoption("--hermetic-shuffle", metavar="N", type=int, help="run in the Nth random order")
    group.addoption("--hermetic-replay", metavar="PATH", help="run a failed worker's tests again")
    group.addoption(
        "--hermetic-type",
        choices=("unit", "contract", "live", "job", "e2e", "eval"),
        help="run only the tests of this type",
    )
    group.addoption("--hermetic-shard", metavar="I/N", help="run only the Ith of N shares")
    group.addoption("--hermetic-isolate", action="store_true", help="give each file a new process")
    group.addoption(
        "--hermetic-memory", metavar="BYTES", type=int, help="replace a worker that outgrows this"
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    """Before any other plugin here, since they import settings and apps that read the URL."""
    sys.meta_path.insert(0, _Unrewritten)
    if _uses_hermetic(early_config):
        from hermetic.plugin import startup

        startup.activate(early_config)
    else:
        sys.meta_path.remove(_Unrewritten)
    return (yield)


class _Unrewritten:
    """pytest rewrites a plugin's asserts, and does so on each run where no bytecode is written."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("hermetic.") else None


def _uses_hermetic(config: pytest.Config) -> bool:
    """A cheap first look, which spares other projects our imports."""
    for start in {config.rootpath, config.invocation_params.dir}:
        for folder in (start, *start.parents):
            try:
                content = (folder / "pyproject.toml").read_bytes()
            except OSError:
                continue
            if re.search(_MENTION, content.replace(b"\0", b"")) and _has_table(folder):
                return True
            break
    return False


def _has_table(folder: Path) -> bool:
    from hermetic import config, errors

    try:
        return config.load(folder) is not None
    except errors.HermeticError:
        return True  # Start-up reports it.
