"""Audit the pages of each test that has a browser, and fail one test for each finding."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from hermetic import cache
from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.browser.accessibility.audit import Audit
    from hermetic.browser.accessibility.rules import Finding

_MARKER = "allow_a11y"
_CLAIMS = "hermetic_a11y_claims"
_AUDIT: "pytest.StashKey[Audit]" = pytest.StashKey()


def pytest_configure(config: pytest.Config) -> None:
    line = f"{_MARKER}(role, selector, reason): an exception to the accessibility audit"
    config.addinivalue_line("markers", line)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[_CLAIMS] = _folder(node.config)


@contextmanager
def auditing(item: pytest.Item) -> "Iterator[Audit]":
    """This test's audit. A wrong marker is refused here, before the body."""
    __tracebackhide__ = True
    from hermetic.browser.accessibility import audit

    with closing(audit.Audit()) as made:
        for mark in item.iter_markers(_MARKER):
            made.allow(*mark.args, **mark.kwargs)
        item.stash[_AUDIT] = made
        try:
            yield made
        finally:
            del item.stash[_AUDIT]


@pytest.fixture
def allow_a11y(request: pytest.FixtureRequest, page: object) -> Callable[..., None]:
    """`allow_a11y(role, selector, reason)` excepts an element from this test's later reads."""
    audit: Audit = request.node.stash[_AUDIT]
    return audit.allow


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """No wrapper, so it runs only after a body that passed, and within the test's deadline."""
    __tracebackhide__ = True
    if audit := item.stash.get(_AUDIT, None):
        from hermetic.browser.accessibility.rules import violation

        findings = audit.finish()
        if sum(_claim(item, finding) for finding in findings):
            raise violation(findings)


def _folder(config: pytest.Config) -> str:
    return config.stash[SANDBOX].gate.policy.folder


def _claim(item: pytest.Item, finding: "Finding") -> bool:
    """Whether this is the test to fail for it, among all workers of this machine.

    The run must end red: so a test that may fail claims nothing, and a rerun fails again.
    """
    if item.get_closest_marker("xfail"):
        return True
    shared = getattr(item.config, "workerinput", {}).get(_CLAIMS)
    folder = shared if shared and Path(shared).is_dir() else _folder(item.config)
    claim, test = Path(folder, f"a11y-{cache.digest(*finding.identity)}"), cache.digest(item.nodeid)
    try:
        claim.symlink_to(test)  # Made and filled in one step.
    except FileExistsError:
        return claim.readlink().name == test
    return True
