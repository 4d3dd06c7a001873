"""One case's run, as a scorer sees it."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from hermetic.doubles.llm.requests import ModelRequest
from hermetic.doubles.llm.turns import ToolCall, Turn, Usage
from hermetic.errors import HermeticError


@dataclass
class EvalRun:
    input: Any
    expected: Any
    output: Any = None
    requests: list[ModelRequest] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    """The model's answer to each request."""

    @property
    def calls(self) -> list[ToolCall]:
        return [call for turn in self.turns for call in turn.calls]

    @property
    def usage(self) -> Usage:
        return sum((request.usage for request in self.requests), Usage())


Scorer = Callable[[EvalRun], float | Awaitable[float]]


def invalid(cause: str, fix: str) -> HermeticError:
    return HermeticError("X_EVAL_INVALID", cause, fix)


def settled(result: Any) -> Any:
    """What a function gave, whether or not it is async. The thread's own loop is left alone."""
    if not inspect.iscoroutine(result):
        return result
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(result)
