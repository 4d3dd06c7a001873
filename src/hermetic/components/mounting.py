"""The `mount` fixture's object."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from hermetic import ledger
from hermetic.browser.visit import Visit
from hermetic.components import shell
from hermetic.components.library import Library
from hermetic.components.stage import Stage
from hermetic.components.states import THEMES, State
from hermetic.components.stubs import ORIGIN
from hermetic.errors import HermeticError
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from playwright.sync_api import Locator, Page


@dataclass(frozen=True)
class Mounted:
    page: "Page"
    host: "Locator"
    """The element around the component."""
    state: State


class Mount:
    def __init__(self, sandbox: Sandbox, library: Library, visit: Visit) -> None:
        self._sandbox, self._library, self._visit = sandbox, library, visit
        self._stages: list[Stage] = []

    def __call__(
        self,
        component: str | State,
        state: str | None = None,
        *,
        theme: Literal["light", "dark"] | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> Mounted:
        """Returns once it is at rest, in a browser context of its own.

        The defaults are the first state and its first theme. `context` adds to the state's.
        """
        __tracebackhide__ = True
        found = component
        if not isinstance(found, State):
            found = self._library.find(str(found)).state(state)
        elif state is not None:
            found = self._library.find(found.component).state(state)
        if theme not in (None, *THEMES):
            fix = 'write theme="light" or theme="dark"'
            raise HermeticError("X_TEST_ISLAND_STATE_UNKNOWN", f"{theme!r} is no theme", fix)
        found, chosen = (
            replace(found, context={**found.context, **(context or {})}),
            theme or found.themes[0],
        )
        tab = self._visit.context(
            viewport=dict(zip(("width", "height"), found.viewport, strict=True)),
            timezone_id=found.zone,
            color_scheme=chosen,
            service_workers="block",
            base_url=ORIGIN,
        )
        self._stages.append(stage := Stage(self._sandbox, self._library, tab.new_page()))
        stage.show(found, chosen)
        if faults := stage.watch.take():
            for fault in faults:
                ledger.record(fault)
            raise faults[0]
        stage.page.evaluate("__hermeticStill.release()")
        return Mounted(stage.page, stage.page.locator(shell.HOST), found)

    def _report(self) -> None:
        """Fail the test with what has gone wrong since. A request may still be on its way."""
        for stage in self._stages:
            stage.watch.catch_up()
            for fault in stage.watch.take():
                ledger.record(fault)
