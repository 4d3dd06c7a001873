"""The `jobs` fixture."""

import os
import shlex
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from hermetic import ledger
from hermetic.plugin.fixtures import SANDBOX
from hermetic.plugin.order import steady_id

if TYPE_CHECKING:
    from hermetic.jobs.handle import Jobs

_JOBS = pytest.StashKey["Jobs"]()
_SHOWN = 30


@pytest.fixture
def jobs(_hermetic_jobs: "Jobs") -> "Jobs":
    """The app's queues: run(), enqueue(), drain(), tick(), crash_proof() and simulate()."""
    return _hermetic_jobs


@pytest.fixture
def _hermetic_jobs(request: pytest.FixtureRequest, mail: object) -> "Iterator[Jobs]":
    __tracebackhide__ = True
    from hermetic.jobs import queues
    from hermetic.jobs.handle import Jobs

    def replay(seed: int) -> str:
        kind = ["job"] if request.node.get_closest_marker("job") else []
        path = os.path.relpath(request.path, request.config.invocation_params.dir)
        test = f"{path}::{steady_id(request.node).partition('::')[2]}"
        return shlex.join(["hermetic", "test", *kind, "--seed", str(seed), "--", test])

    held = queues.of(request.config.stash[SANDBOX])
    held.begin()
    made = request.node.stash[_JOBS] = Jobs(held, replay)
    yield made
    held.end()
    del request.node.stash[_JOBS]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """The queues are emptied after the wider fixtures, and before the test's own enqueue anything."""
    names = metafunc.fixturenames
    if "_hermetic_jobs" in names:
        definitions = metafunc._arg2fixturedefs
        narrow = (n for n in names if n in definitions and definitions[n][-1].scope == "function")
        position = names.index(next(narrow))
        names.remove("_hermetic_jobs")
        names.insert(position, "_hermetic_jobs")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    __tracebackhide__ = True
    try:
        yield
    except BaseException:
        if used := item.stash.get(_JOBS, None):
            lines = [repr(execution) for execution in used.trace.executions[-_SHOWN:]]
            lines += [str(error) for proof in used._proofs for error in proof.findings]
            item.add_report_section("call", "jobs", "\n".join(lines))
        raise
    if used := item.stash.get(_JOBS, None):
        for proof in used._proofs:
            for error in () if proof._read else proof.findings:
                ledger.record(error)
