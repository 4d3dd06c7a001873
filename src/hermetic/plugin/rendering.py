"""The `render` fixture."""

from typing import TYPE_CHECKING

import pytest

from hermetic.errors import HermeticError
from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.rendering.handle import Render


@pytest.fixture
def render(request: pytest.FixtureRequest, mail: object) -> "Render":
    """A page or a template, rendered in this process: render(path), template() and as_(actor)."""
    __tracebackhide__ = True
    try:
        from hermetic.rendering.handle import Render
    except ModuleNotFoundError as error:
        cause, fix = f"rendering needs {error.name}", 'pip install "pytest-hermetic[api]"'
        raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", cause, fix) from None
    sandbox = request.config.stash[SANDBOX]
    if sandbox.config.app:
        request.getfixturevalue("_hermetic_app")
    return Render(sandbox)
