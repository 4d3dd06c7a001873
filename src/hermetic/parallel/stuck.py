"""Find the lines of the user's code that a late test is waiting on."""

import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from hermetic import callsite

if TYPE_CHECKING:
    import asyncio


def lines(frame: FrameType | None, test: CodeType | None) -> list[str]:
    """The main thread's innermost, which is an `await` if its loop is idle, then other threads'."""
    stacks = [_awaiting(task)[::-1] for task in idle_tasks(test)] + [list(outwards(frame))]
    stacks += [list(outwards(top)) for top in sys._current_frames().values() if not _is_ours(top)]
    return list(dict.fromkeys(filter(None, map(_users_line, stacks))))


def idle_tasks(test: CodeType | None) -> "list[asyncio.Task[Any]]":
    """If this thread's loop is between tasks: the test's own, or else those in the user's code."""
    module = sys.modules.get("asyncio")
    try:
        if module is None or module.current_task():
            return []
    except RuntimeError:
        return []
    tasks = sorted(module.all_tasks(), key=lambda task: (len(task.get_name()), task.get_name()))
    own = [task for task in tasks if any(frame.f_code is test for frame in _awaiting(task))]
    return own or [task for task in tasks if _users_line(_awaiting(task))]


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _is_ours(top: FrameType) -> bool:
    return top.f_code.co_filename == __file__


def _awaiting(task: "asyncio.Task[Any]") -> list[FrameType]:
    frames = []
    awaited: Any = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None):
        frames.append(frame)
        awaited = awaited.cr_await
    return frames


def _users_line(frames: list[FrameType]) -> str | None:
    for frame in frames:
        if frame.f_globals.get("__name__") == "_pytest.runner":  # Beyond it are only plugins.
            break
        if not callsite.is_library(file := frame.f_code.co_filename):
            return f"{file}:{frame.f_lineno or frame.f_code.co_firstlineno}"
    return None
