"""The `llm` fixture."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from hermetic.plugin.fixtures import SANDBOX

if TYPE_CHECKING:
    from hermetic.doubles.llm.handle import Llm


@pytest.fixture
def llm(pytestconfig: pytest.Config) -> "Iterator[Llm]":
    """A scripted model for OpenAI's and Anthropic's clients: script(), echo(), seen and usage."""
    from hermetic.doubles.llm.endpoint import stand_in_keys
    from hermetic.doubles.llm.handle import Llm

    with stand_in_keys():
        yield Llm(pytestconfig.stash[SANDBOX].gate)
