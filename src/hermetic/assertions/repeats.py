"""Assert that code gives the same result twice."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass
from itertools import zip_longest
from typing import Any, TypeVar, overload
from uuid import uuid4

from hermetic import redact, sandbox
from hermetic.database import sensitive
from hermetic.database.rows import Row
from hermetic.errors import HermeticError

_T = TypeVar("_T")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_NAMES = re.compile(r"(?<=\[')[^']*|(?<=\.)\w+")
_DEEPEST = 200
_WIDEST = 200


@overload
def assert_deterministic(function: Callable[[], Awaitable[_T]]) -> Awaitable[_T]: ...
@overload
def assert_deterministic(function: Callable[[], _T]) -> _T: ...
def assert_deterministic(function: Callable[[], Any]) -> Any:
    """Run it twice from the same rows, instant and seeds, and fail on the first difference in what
    it returned, raised or wrote. Both runs are undone. Returns the first run's result.

    For an async function, await the call in an async test.
    """
    __tracebackhide__ = True
    if not callable(function):
        cause = f"assert_deterministic takes a function, not a {type(function).__name__}"
        raise HermeticError("X_INVARIANT", cause, "assert_deterministic(lambda: build(...))")
    key, runs = str(uuid4()), (_Run(), _Run())

    async def twice() -> Any:
        __tracebackhide__ = True
        for run in runs:
            with run.watched(key):
                run.result = await function()
        return _compare(*runs)

    for run in runs:
        with run.watched(key):
            run.result = function()
        if inspect.iscoroutine(run.result):
            run.result.close()
            try:
                asyncio.get_running_loop()
            except RuntimeError:
                return asyncio.run(twice())
            return twice()
    return _compare(*runs)


@dataclass
class _Run:
    result: Any = None
    error: Exception | None = None
    facts: list[tuple[str, str]] = field(default_factory=list)

    @contextmanager
    def watched(self, key: str) -> Iterator[None]:
        __tracebackhide__ = True
        box = sandbox.active()
        with box.scope("assert_deterministic", key):
            try:
                yield
            except Exception as error:
                self.error = error
            if inspect.isgenerator(self.result):
                self.result = list(self.result)
            self.facts = [("the exception", repr(self.error))] if self.error else []
            self.facts += _flatten("result", self.result, ())
            for name, host in box.hosts.items():
                for number, change in enumerate(
                    box.changes(name) if host.database.isolation == "journal" else ()
                ):
                    row = change.after or change.before
                    self.facts += _flatten(
                        f"change {number + 1}, {change.kind} {change.table}", row, ()
                    )


def _compare(first: _Run, second: _Run) -> Any:
    __tracebackhide__ = True
    for one, other in zip_longest(first.facts, second.facts, fillvalue=("", "nothing more")):
        if one != other:
            lines = [f"the two runs first differ at {one[0] or other[0]}"]
            sensitive.unread = True
            pairs = enumerate(zip_longest(one[1], other[1]))
            start = max(0, next((n for n, (a, b) in pairs if a != b), 0) - _WIDEST // 2)
            for title, (path, shown) in (("first: ", one), ("second:", other)):
                where = "" if one[0] == other[0] or not path else f"{path} = "
                masked = shown
                for name in (path, *_NAMES.findall(path)):
                    masked = str(sensitive.masked(name, masked))
                cut = masked if masked == redact.MASK else masked[start : start + _WIDEST]
                lines.append(f"{title} {where}{'...' if start else ''}{cut}")
            fix = "look for `secrets`, os.urandom, perf_counter, a thread, a cache or a counter"
            raise HermeticError("X_TEST_NONDETERMINISTIC", "\n".join(lines), fix)
    if first.error:
        raise first.error
    return first.result


def _flatten(path: str, value: Any, within: tuple[int, ...]) -> Iterator[tuple[str, str]]:
    """Each leaf as text, at once, since the second run may change what the first returned."""
    if id(value) in within:
        return
    parts: Any
    if isinstance(value, Row):  # Its repr hides some columns.
        parts = ((f"[{name!r}]", value[name]) for name in Row.keys(value))
    elif isinstance(value, Mapping):
        parts = ((f"[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, list | tuple):
        parts = ((f"[{number}]", item) for number, item in enumerate(value))
    elif isinstance(value, Set):
        parts = (("", item) for item in sorted(value, key=repr))
    elif is_dataclass(value) and not isinstance(value, type):
        parts = ((f".{each.name}", getattr(value, each.name, None)) for each in fields(value))
    elif hasattr(type(value), "__array__"):  # Its repr leaves out the middle.
        parts = [("", value.__array__().tolist())]
    else:
        yield path, _ADDRESS.sub("", repr(value)) if not isinstance(value, str) else repr(value)
        public = getattr(value, "__dict__", {}) if not callable(value) else {}
        parts = ((f".{name}", item) for name, item in public.items() if not name.startswith("_"))
        if inspect.ismodule(value):
            return
    if len(within) < _DEEPEST:
        empty = True
        for suffix, item in list(parts):
            empty = False
            yield from _flatten(path + suffix, item, (*within, id(value)))
        if empty:
            yield path, type(value).__name__
