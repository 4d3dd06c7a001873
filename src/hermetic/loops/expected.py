"""What application code says of its own loops."""

from collections.abc import Callable
from contextvars import Token
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, TypeVar, cast

from hermetic.database.observer import excuse, setting
from hermetic.errors import HermeticError

_F = TypeVar("_F", bound=Callable[..., Any])


class expected_query_loop:
    """A block or function whose loop is meant. Its statements are still counted."""

    def __init__(self, why: str) -> None:
        if not isinstance(why, str) or not why.strip():
            fix = 'write expected_query_loop("each row is locked in turn")'
            raise HermeticError("X_USAGE", "expected_query_loop needs a reason", fix)
        self._why = why
        self._tokens: list[Token[str | None]] = []

    def __enter__(self) -> None:
        self._tokens.append(excuse.set(self._why))

    def __exit__(self, *exception: object) -> None:
        excuse.reset(self._tokens.pop())

    def __call__(self, function: _F) -> _F:
        def excused(*args: Any, **keywords: Any) -> Any:
            with setting(excuse, self._why):
                return function(*args, **keywords)

        async def excused_async(*args: Any, **keywords: Any) -> Any:
            with setting(excuse, self._why):
                return await function(*args, **keywords)

        return cast(
            _F, wraps(function)(excused_async if iscoroutinefunction(function) else excused)
        )
