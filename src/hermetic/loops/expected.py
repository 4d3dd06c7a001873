"""What application code says of its own loops."""

from collections.abc import Callable
from functools import wraps
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import Any, TypeVar, cast

from hermetic.database.observer import ambient
from hermetic.errors import HermeticError

_F = TypeVar("_F", bound=Callable[..., Any])


def _excuse(step: int) -> None:
    state = ambient.get()
    ambient.set(state._replace(excuses=max(0, state.excuses + step)))


class expected_query_loop:
    """A block or function whose loop is meant. Its statements are still counted."""

    def __init__(self, why: str) -> None:
        if not isinstance(why, str) or not why.strip():
            fix = 'write expected_query_loop("each row is locked in turn")'
            raise HermeticError("X_USAGE", "expected_query_loop needs a reason", fix)

    def __enter__(self) -> None:
        _excuse(1)

    def __exit__(self, *exception: object) -> None:
        _excuse(-1)

    def __call__(self, function: _F) -> _F:
        if isgeneratorfunction(function) or isasyncgenfunction(function):
            name = type(self).__name__
            raise HermeticError(
                "X_USAGE",
                f"{name} cannot decorate a generator, which runs after its call is over",
                f'put `with hermetic.{name}("why"):` around its statement',
            )

        def excused(*args: Any, **keywords: Any) -> Any:
            with self:
                return function(*args, **keywords)

        async def excused_async(*args: Any, **keywords: Any) -> Any:
            with self:
                return await function(*args, **keywords)

        return cast(
            _F, wraps(function)(excused_async if iscoroutinefunction(function) else excused)
        )
