"""Note each statement that the app sends, with the lines of its own code that led there."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from hermetic import callsite

Stack = tuple[tuple[str, int], ...]
"""The project's own files and lines, the innermost first."""
Seen = tuple[str | bytes, Stack, object, bool, Any, str, bool]
"""The SQL, its stack, the request it served, whether its loop is excused, its parameters and
driver, and whether it is meant to read whole tables."""


class Ambient(NamedTuple):
    """What holds for the running code, and for the tasks and pool threads that it hands work to."""

    heard: list[Seen] | None = None
    request: object = None
    excuses: int = 0
    origin: Stack = ()
    ours: bool = False
    scans: int = 0


_LIBRARY, _OWN, _SET_UP, _TOP, _UNITTEST, _GREENLET = range(6)
_KINDS_BY_PATH = {
    "/factory/base.py": _SET_UP,
    "/model_bakery/baker.py": _SET_UP,
    "/_pytest/fixtures.py": _SET_UP,
    "/_pytest/python.py": _TOP,
    # Below these is whoever runs the loop or lends the thread, not who asked for the work.
    "/asyncio/events.py": _TOP,
    "/asyncio/runners.py": _TOP,
    "/asgiref/current_thread_executor.py": _TOP,
    "/unittest/case.py": _UNITTEST,
    "/sqlalchemy/util/concurrency.py": _GREENLET,
    "/sqlalchemy/util/_concurrency_py3k.py": _GREENLET,
}

everywhere: list[list[Seen]] = []
"""Each of these gets the statements of every thread and task."""
ambient = ContextVar("ambient", default=Ambient())  # noqa: B039 (it is a tuple)
own_calls = 0
_kinds: dict[str | None, int] = {None: _LIBRARY}


@contextmanager
def within(state: Ambient) -> Iterator[None]:
    token = ambient.set(state)
    try:
        yield
    finally:
        ambient.reset(token)


def changed(**parts: Any) -> AbstractContextManager[None]:
    return within(ambient.get()._replace(**parts))


def own() -> AbstractContextManager[None]:
    """For statements of ours, also on the app's connection."""
    global own_calls
    own_calls += 1
    return changed(ours=True)


def is_listening() -> bool:
    return bool(everywhere) or ambient.get().heard is not None


def handed_over() -> Ambient:
    """The state for work that the caller asks for, and that will run on another stack."""
    heard, request, excuses, origin, ours, scans = ambient.get()
    lines, setting_up = _walk(sys._getframe(1))
    origin = tuple(dict.fromkeys(lines + origin))
    return Ambient(heard, request, excuses + setting_up, origin, ours, scans)


def see(sql: str | bytes, params: Any, driver: str) -> None:
    """Called by a tap, and only while someone listens."""
    heard, request, excuses, origin, ours, scans = ambient.get()
    if ours:
        return
    lines, setting_up = _walk(sys._getframe(2))
    if type(params) is list or type(params) is dict:  # A loop may fill the same one again.
        params = params.copy()
    seen = sql, lines + origin, request, setting_up or excuses > 0, params, driver, scans > 0
    for each in everywhere:
        each.append(seen)
    if heard is not None:
        heard.append(seen)


def _kind(file: str) -> int:
    if not callsite.is_library(file):
        # The lines of a compiled template are not those of its file.
        return _OWN if file.endswith(".py") else _LIBRARY
    return next((kind for end, kind in _KINDS_BY_PATH.items() if file.endswith(end)), _LIBRARY)


def _walk(frame: Any) -> tuple[Stack, bool]:
    """By each frame's globals, since reading its code is an audit event."""
    lines: Stack = ()
    setting_up = False
    while frame:
        file = frame.f_globals.get("__file__")
        try:
            kind = _kinds[file]
        except KeyError:
            kind = _kinds[file] = _kind(str(file))
        if not kind:
            pass
        elif kind == _OWN:
            lines += ((file, frame.f_lineno),)
        elif kind == _TOP:
            break
        elif kind == _SET_UP:
            setting_up = True
        elif kind == _GREENLET:  # Code under run_sync() waits in a stack of its own.
            waiting, in_set_up = _walk(getattr(frame.f_locals.get("context"), "gr_frame", None))
            lines, setting_up = lines + waiting, setting_up or in_set_up
        elif (step := frame.f_code.co_name).startswith("_call"):  # _callSetUp and its kin.
            return lines, setting_up or step != "_callTestMethod"
        frame = frame.f_back
    return lines, setting_up
