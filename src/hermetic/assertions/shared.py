"""One contract's examples, run against many subjects as ordinary pytest tests."""

import asyncio
import inspect
import re
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import wraps
from typing import Any, TypeVar

from hermetic.errors import HermeticError

_Function = Callable[..., Any]
_F = TypeVar("_F", bound=_Function)
_SUBJECT = "subject"


class SharedExamples:
    """An example is a function that takes `subject`, and any fixtures. Marks on it apply."""

    def __init__(self, contract: str) -> None:
        self.contract = contract
        self._examples: dict[str, _Function] = {}
        self._in_use = False

    def example(self, function: _F) -> _F:
        __tracebackhide__ = True
        name = function.__name__
        if self._in_use:
            raise _misuse(f"{name} comes after `against`, so it would never run", "move it up")
        if name in self._examples:
            raise _misuse(f"{self.contract} already has an example {name}", "rename one of them")
        if _SUBJECT not in _fixtures(function):
            raise _misuse(f"{name} takes no `subject`", f"def {name}(subject): ...")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise _misuse(f"{name} yields, so its body would never run", "take the yield out")
        self._examples[name] = function
        return function

    def against(self, named: Mapping[str, _Function] | None = None, /, **more: _Function) -> type:
        """A test class, to be given a name in a test module.

        Each subject comes from a function that is called anew for each test. That may take
        fixtures, be async, and yield the subject in order to clean up afterwards.
        """
        __tracebackhide__ = True
        suppliers = {**(named or {}), **more}
        if not (suppliers and self._examples):
            lacks = "subjects" if self._examples else "examples"
            raise _misuse(f"{self.contract} has no {lacks}, so nothing would run", "add one")
        self._in_use = True
        subjects: dict[str, object] = {}
        for name, supplier in suppliers.items():
            if not callable(supplier):
                raise _misuse(
                    f"the subject {name} is not supplied by a function", "write lambda: before it"
                )
            if _label(name) in subjects:
                raise _misuse(
                    f"two subjects would have the id {_label(name)}", "rename one of them"
                )
            about = f"subject: {name}, contract: {self.contract}"
            tests = {key: _test(each, supplier, about) for key, each in self._examples.items()}
            subjects[_label(name)] = _collected(_label(name), tests)
        contract = _label(self.contract)
        return _collected("SharedExamples", {contract: _collected(contract, subjects)})


def _misuse(cause: str, fix: str) -> HermeticError:
    return HermeticError("X_INVARIANT", cause, fix)


def _label(name: str) -> str:
    """What can be typed after `::` or `-k`, and is no attribute that pytest or Python heeds."""
    label = re.sub(r"[^\w-]+", "_", str(name)).strip("_") or "unnamed"
    return f"{label}_" if re.fullmatch(r"pytest.*|(setup|teardown)(_\w+)?", label) else label


def _collected(name: str, members: Mapping[str, object]) -> type:
    return type(name, (), {**members, "__test__": True})


def _fixtures(function: _Function) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A built-in, such as dict.
        return []
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return [each.name for each in parameters if each.kind in named and each.default is each.empty]


def _test(example: _Function, supplier: _Function, about: str) -> _Function:
    own, suppliers = _fixtures(example), _fixtures(supplier)

    def call(subject: object, given: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        return example(**{name: subject if name == _SUBJECT else given[name] for name in own})

    def supply(given: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        return supplier(**{name: given[name] for name in suppliers})

    async def on_a_loop(self: object, /, **given: Any) -> Any:
        __tracebackhide__ = True
        with _named(about):
            async with _awaited(supply(given)) as subject:
                return await call(subject, given)

    def plainly(self: object, /, **given: Any) -> Any:
        __tracebackhide__ = True
        with _named(about), _opened(supply(given)) as subject:
            return call(subject, given)

    test: _Function = wraps(example)(on_a_loop if inspect.iscoroutinefunction(example) else plainly)
    names = dict.fromkeys(["self", *suppliers, *(name for name in own if name != _SUBJECT)])
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])
    vars(test).update(__signature__=signature, __test__=True)
    return test


@contextmanager
def _named(about: str) -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except BaseException as error:
        error.add_note(about)
        raise


@contextmanager
def _opened(made: Any) -> Iterator[Any]:
    """As with a fixture, what follows a supplier's yield runs whether or not the test fails."""
    __tracebackhide__ = True
    if inspect.iscoroutine(made) or inspect.isasyncgen(made):
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            opening = _awaited(made)
            subject = runner.run(opening.__aenter__())
            try:
                yield subject
            finally:
                runner.run(opening.__aexit__(None, None, None))
    elif inspect.isgenerator(made):
        subject = next(made)
        try:
            yield subject
        finally:
            next(made, None)
    else:
        yield made


@asynccontextmanager
async def _awaited(made: Any) -> AsyncIterator[Any]:
    __tracebackhide__ = True
    if inspect.isasyncgen(made):
        subject = await anext(made)
        try:
            yield subject
        finally:
            await anext(made, None)
    elif inspect.iscoroutine(made):
        yield await made
    else:
        with _opened(made) as subject:
            yield subject
