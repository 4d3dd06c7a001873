"""The `mount` fixture, and the `component_states` marker."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

from hermetic.errors import HermeticError
from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.browser.visit import Visit
    from hermetic.components.library import Library
    from hermetic.components.mounting import Mount
    from hermetic.components.states import State

_LIBRARY = pytest.StashKey["Library"]()
_MARKER = "component_states"


def pytest_configure(config: pytest.Config) -> None:
    line = f"{_MARKER}(*components): give the test's `state` each state of these, or of all"
    config.addinivalue_line("markers", line)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if not (mark := metafunc.definition.get_closest_marker(_MARKER)):
        return
    try:
        library = _library(metafunc.config)
        chosen = [library.find(str(name)) for name in mark.args] or library.every()
        found: list[State] = [state for component in chosen for state in component.states]
    except HermeticError as error:
        message = str(error)
    else:
        metafunc.parametrize("state", found, ids=str)
        return
    pytest.fail(message, pytrace=False)


@pytest.fixture
def mount(
    request: pytest.FixtureRequest, _hermetic_visit: "Visit", _hermetic_any_app: None
) -> "Iterator[Mount]":
    """mount(component, state) puts it in a real browser, and returns its `page` and `host`."""
    __tracebackhide__ = True
    from hermetic.components.mounting import Mount

    config = request.config
    made = Mount(config.stash[SANDBOX], _library(config), _hermetic_visit)
    config.pluginmanager.register(reporter := _Reporter(made))
    yield made
    config.pluginmanager.unregister(reporter)


def _library(config: pytest.Config) -> "Library":
    __tracebackhide__ = True
    from hermetic.components.library import Library

    if _LIBRARY not in config.stash:
        config.stash[_LIBRARY] = Library(config.stash[SANDBOX].config)
    return config.stash[_LIBRARY]


class _Reporter:
    """Registered only while a test has `mount`."""

    def __init__(self, made: "Mount") -> None:
        self._made = made

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        __tracebackhide__ = True
        try:
            return (yield)
        finally:
            self._made._report()
