"""Put a double in a tool's place, however the app came to hold the tool.

An app keeps its tools in dictionaries, closures and frameworks' objects, so no name is patched. The
function itself is given other code while a case runs.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, repeat
from types import FunctionType
from typing import Any

from hermetic.errors import HermeticError
from hermetic.evals.runs import invalid

_MARK = "the double"
# Code must have as many free variables as the function has cells.
_SOURCE = """
def outer({cells}):
    {kind} tool(*args, **keywords):
        lambda: ({cells})
        double = {mark!r}
        return {result}
    return tool
"""


class InOrder(tuple[Any, ...]):
    """Results for one call after another, of which the last repeats."""


def named(
    tools: Mapping[str, Callable[..., Any] | None] | Sequence[Callable[..., Any]],
) -> dict[str, FunctionType | None]:
    """The function behind each name. None stands for a tool that is only a schema for an answer."""
    __tracebackhide__ = True
    fix = 'give plain functions or methods: tools={"search": search_tool.func}'
    if not isinstance(tools, Mapping | list | tuple):
        raise invalid("tools must be a list of functions, or a dictionary of them by name", fix)
    pairs = tools.items() if isinstance(tools, Mapping) else [(None, tool) for tool in tools]
    found: dict[str, FunctionType | None] = {}
    for name, tool in pairs:
        inner: Any = tool and inspect.unwrap(getattr(tool, "__func__", tool))
        if name is None or tool is not None:
            yields = inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner)
            if yields or not isinstance(inner, FunctionType):
                raise invalid(f"a double cannot take the place of {name or tool!r:.80}", fix)
            if inner in found.values():
                cause = f"{inner.__name__} is the function of two tools"
                raise invalid(cause, "give each tool a function of its own")
        found[name or inner.__name__] = inner
    return found


def undoubled(name: str, case: str) -> HermeticError:
    cause = f"the case {case!r} called the tool {name!r}, which has no double, so it was not run"
    fix = (
        f"list its function in tools=[...], and add doubles={{{name!r}: its result or a function}}"
    )
    return HermeticError("X_EVAL_TOOL_UNDOUBLED", cause, fix)


@contextmanager
def doubled(
    tools: Mapping[str, FunctionType | None],
    doubles: Mapping[str, Any],
    lacking: Callable[[str], BaseException],
) -> Iterator[None]:
    """A tool with no double raises what `lacking` returns for its name."""

    def refuse(name: str, /, *_: object, **__: object) -> None:
        raise lacking(name)

    with ExitStack() as stack:
        for name, function in tools.items():
            if function:
                double = _playing(doubles[name]) if name in doubles else partial(refuse, name)
                stack.enter_context(_replaced(function, double))
        yield


def _playing(double: Any) -> Callable[..., Any]:
    results = chain(double, repeat(double[-1])) if isinstance(double, InOrder) else repeat(double)

    def play(*args: object, **keywords: object) -> Any:
        if isinstance(result := next(results), BaseException):
            raise result
        return result(*args, **keywords) if callable(result) else copy.deepcopy(result)

    return play


@contextmanager
def _replaced(function: FunctionType, double: Callable[..., Any]) -> Iterator[None]:
    async def awaited(*args: object, **keywords: object) -> Any:
        result = double(*args, **keywords)
        return await result if inspect.isawaitable(result) else result

    real, attributes = function.__code__, vars(function)
    is_async = bool(real.co_flags & inspect.CO_COROUTINE)
    source = _SOURCE.format(
        cells="".join(f"cell_{n}, " for n in range(len(real.co_freevars))),
        kind="async def" if is_async else "def",
        mark=_MARK,
        result="await " * is_async + "double(*args, **keywords)",
    )
    made: dict[str, Any] = {}
    exec(compile(source, "<a tool's double>", "exec"), made)
    code = made["outer"](*real.co_freevars).__code__
    target = awaited if is_async else double
    constants = tuple(target if each == _MARK else each for each in code.co_consts)
    had_signature = "__signature__" in attributes
    # An app may describe its tools to the model from their signatures.
    attributes.setdefault("__signature__", inspect.signature(function))
    function.__code__ = code.replace(co_consts=constants)
    try:
        yield
    finally:
        function.__code__ = real
        if not had_signature:
            del attributes["__signature__"]
