"""The `render` fixture."""

from typing import TYPE_CHECKING

import pytest

from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.rendering.handle import Render


@pytest.fixture
def render(pytestconfig: pytest.Config, _hermetic_any_app: None, mail: object) -> "Render":
    """A page or a template, rendered in this process: render(path), template() and as_(actor)."""
    __tracebackhide__ = True
    from hermetic import extras

    extras.require("api", "`render`", "selectolax")
    from hermetic.rendering.handle import Render

    return Render(pytestconfig.stash[SANDBOX])
