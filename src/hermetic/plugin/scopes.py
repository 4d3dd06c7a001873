"""Map pytest's tests and fixtures onto the sandbox's scopes."""

from collections import Counter
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import pytest

from hermetic.errors import HermeticError
from hermetic.plugin import selection
from hermetic.plugin.markers import MarkerReader
from hermetic.plugin.order import steady_id
from hermetic.sandbox import Sandbox
from hermetic.scope import Scope

_WITHIN_A_FILE = ("class", "module")


class Boundaries:
    """A test is one scope with its function fixtures. Each wider fixture is a scope of its own."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._by_module = any(d.reset == "module" for d in sandbox.config.databases.values())
        self._rows_last = any(d.reset != "test" for d in sandbox.config.databases.values())
        self._uses: Counter[str] = Counter()
        self._markers = MarkerReader(sandbox)
        self._bad_marker: HermeticError | None = None
        self._file: Scope | None = None
        self._test: Scope | None = None
        self._fixtures: dict[pytest.FixtureDef[Any], Scope] = {}
        self._tearing_down = self._run_is_ending = False
        self.errors: list[HermeticError] = []
        """Found since the last teardown, and reported against the next."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        self._tearing_down = self._run_is_ending = False
        config = self._sandbox.config
        listed = bool(selection.listed(item, config.root, config.keep_rows))
        if (self._by_module or listed) and self._file is None:
            self._file = Scope(item.nodeid.partition("::")[0], "module", keeps_rows=listed)
        self._test = Scope(item.nodeid, "test", self._file, self._key(steady_id(item)))
        self._bad_marker = self._markers.declare(item)
        self._noting(self._sandbox.enter, self._test)
        return (yield)

    @pytest.hookimpl(specname="pytest_runtest_setup", tryfirst=True)
    def pytest_refuse_to_run(self) -> None:
        """Apart from the wrapper above, since other plugins' wrappers must still be entered."""
        __tracebackhide__ = True
        if self._bad_marker:
            raise self._bad_marker
        if self._sandbox.broken:
            pytest.fail("\n\n".join(map(str, self.take_errors())), pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if isinstance(request.node, pytest.Item):  # Also a class fixture of a test with no class.
            return (yield)
        file = self._file if fixturedef.scope in _WITHIN_A_FILE else None
        label = f'the {fixturedef.scope} fixture "{fixturedef.argname}"'
        name = f"{fixturedef.func.__module__}.{fixturedef.argname}"
        key = f"{name}[{getattr(request, 'param_index', 0)}] for {steady_id(request.node)}"
        scope = self._fixtures[fixturedef] = Scope(label, fixturedef.scope, file, self._key(key))
        self.errors += self._sandbox.enter(scope)
        try:
            return (yield)
        finally:
            # Added last, so it runs before the fixture's own teardown.
            fixturedef.addfinalizer(partial(self._begin_teardown, scope))
            self._noting(self._sandbox.pause, scope)

    def _key(self, key: str) -> str:
        """Where rows outlive their scope, a second use must not draw the same ids again."""
        if self._rows_last:
            self._uses[key] += 1
            return f"{key} {self._uses[key]}"
        return key

    def _begin_teardown(self, scope: Scope) -> None:
        """A fixture's teardown finds the database as its setup left it."""
        if self._tearing_down:
            self._leave_test()
            if scope.width not in _WITHIN_A_FILE:
                self._leave_file()
        scope.key = f"the teardown of {scope.key}"
        self._noting(self._sandbox.enter, scope)

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        scope = self._fixtures.pop(fixturedef, None)
        if scope is None:
            return
        if self._run_is_ending and scope.width == "session":
            self._sandbox.abandon(scope)
        else:
            self._noting(self._sandbox.leave, scope)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None]:
        __tracebackhide__ = True
        self._tearing_down, self._run_is_ending = True, nextitem is None
        try:
            return (yield)
        finally:
            self._leave_test()
            if nextitem is None or nextitem.path != item.path:
                self._leave_file()
            if nextitem is None:
                self._noting(lambda _: self._sandbox.wait(), self._sandbox.run)
            elif not self._rows_last:
                self._sandbox.controls.expect(steady_id(nextitem))
            if self._sandbox.broken:
                item.session.shouldfail = "the test database cannot be put back"

    def _leave_test(self) -> None:
        test, self._test = self._test, None
        if test:
            self._noting(self._sandbox.leave, test)

    def _leave_file(self) -> None:
        file, self._file = self._file, None
        if file:
            self._noting(self._sandbox.enter, file)
            self._noting(self._sandbox.leave, file)

    def _noting(self, call: Callable[[Scope], list[HermeticError] | None], scope: Scope) -> None:
        """An error raised amid pytest's finalizers would be charged to the wrong fixture."""
        try:
            self.errors += call(scope) or ()
        except HermeticError as error:
            self.errors.append(error)

    def take_errors(self) -> list[HermeticError]:
        errors, self.errors = self.errors, []
        return errors

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Fixtures still standing were cut short, by Ctrl-C perhaps, and need no undoing."""
        self._sandbox.broken = True
