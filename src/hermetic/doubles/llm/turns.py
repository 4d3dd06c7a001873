"""What a model says, whichever protocol carries it."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hermetic.errors import HermeticError

STOPS = ("end", "length", "refusal", "filter")


@dataclass(frozen=True)
class Usage:
    input: int = 0
    output: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input + other.input, self.output + other.output)


@dataclass(frozen=True)
class ToolCall:
    tool: str
    input: Any
    """The arguments, or their text where that is no JSON."""
    id: str = field(default="", compare=False, repr=False)

    @property
    def arguments(self) -> str:
        return self.input if isinstance(self.input, str) else json.dumps(self.input)


@dataclass(frozen=True)
class Turn:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    stop: str = "end"
    usage: Usage | None = None
    structured: bool = False


@dataclass(frozen=True)
class Failure:
    status: int
    message: str
    after: str | None = None
    """Text that a stream carries before it breaks off."""


def invalid(cause: str) -> HermeticError:
    fix = 'write llm.script("text", llm.call("tool", id=1), llm.answer({"a": 1}, stop="length"))'
    return HermeticError("X_INVARIANT", cause, fix)


def as_turn(given: object) -> Turn | Failure:
    __tracebackhide__ = True
    if isinstance(given, Turn | Failure):
        return given
    parts = given if isinstance(given, list | tuple) else [given]
    if not parts or not all(isinstance(part, str | ToolCall) for part in parts):
        raise invalid(f"{given!r:.80} is not a turn")
    text = "".join(part for part in parts if isinstance(part, str))
    return Turn(text, tuple(part for part in parts if isinstance(part, ToolCall)))


def as_json(value: object) -> str:
    __tracebackhide__ = True
    try:
        return json.dumps(value, default=_plain, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid(f"a model cannot say this: {error}") from None


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} is not JSON")


def loaded(text: str) -> Any:
    """The value that the text spells as JSON, or else the text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def tokens(*texts: str) -> int:
    """An estimate: four characters to a token."""
    return max(1, -(-sum(map(len, texts)) // 4))
