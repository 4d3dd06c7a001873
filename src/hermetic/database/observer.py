"""Note each statement that the app sends, with the lines of its own code that led there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from hermetic import callsite

Stack = tuple[tuple[str, int], ...]
"""The project's own files and lines, the innermost first."""
Seen = tuple[Any, Stack, object, str | None]
"""The SQL, its stack, the request that it served, and why it is no loop."""

_LIBRARY, _OWN, _SET_UP, _TOP, _TASK, _GREENLET = range(6)
_KINDS_BY_PATH = {
    **dict.fromkeys(
        ("/factory/base.py", "/model_bakery/baker.py", "/_pytest/fixtures.py"), _SET_UP
    ),
    "/_pytest/python.py": _TOP,
    "/asyncio/events.py": _TASK,
}

everything: list[Seen] | None = None
"""While a test listens: the statements of every thread and task."""
watching = False
"""Whether anyone has listened yet."""
listener: ContextVar[list[Seen] | None] = ContextVar("listener", default=None)
request: ContextVar[object] = ContextVar("request", default=None)
excuse: ContextVar[str | None] = ContextVar("excuse", default=None)
origin: ContextVar[Stack] = ContextVar("origin", default=())
"""Where the running task, or the work handed to this thread, was asked for."""
_ours: ContextVar[bool] = ContextVar("ours", default=False)
own_calls = 0


class _Kinds(dict[str | None, int]):
    def __missing__(self, file: str | None) -> int:
        kind = _LIBRARY if file is None or callsite.is_library(file) else _OWN
        if file and kind == _LIBRARY:
            kind = next((to for end, to in _KINDS_BY_PATH.items() if file.endswith(end)), kind)
            kind = _GREENLET if "/sqlalchemy/util/" in file and "concurrency" in file else kind
        self[file] = kind
        return kind


_kinds = _Kinds()


@contextmanager
def setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def own() -> Any:
    """For statements of ours, also on the app's connection."""
    global own_calls
    own_calls += 1
    return setting(_ours, True)


def is_listening() -> bool:
    return everything is not None or listener.get() is not None


def see(sql: Any) -> None:
    heard = listener.get()
    if (everything is None and heard is None) or _ours.get():
        return
    lines, setting_up = _walk(sys._getframe(2))
    seen = sql, lines, request.get(), "set-up" if setting_up else excuse.get()
    if everything is not None:
        everything.append(seen)
    if heard is not None:
        heard.append(seen)


def stack() -> Stack:
    return _walk(sys._getframe(1))[0]


def _walk(frame: Any) -> tuple[Stack, bool]:
    """By each frame's globals, since reading its code is an audit event."""
    lines: list[tuple[str, int]] = []
    kinds, setting_up = _kinds, False
    while frame:
        if kind := kinds[file := frame.f_globals.get("__file__")]:
            if kind == _OWN:
                lines.append((file, frame.f_lineno))
            elif kind == _SET_UP:
                setting_up = True
            elif kind == _GREENLET:  # Code under run_sync() waits in a stack of its own.
                waiting = getattr(frame.f_locals.get("context"), "gr_frame", None)
                lines += (line for line in _walk(waiting)[0] if line not in origin.get())
            else:
                break
        frame = frame.f_back
    return (*lines, *origin.get()), setting_up
