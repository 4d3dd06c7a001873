"""Mark each line as it first runs, in a file that every process of the suite has mapped.

Nothing is saved at exit or combined afterwards, so a process that is killed, forks or execs loses
nothing. This runs at the start of every Python process, and imports nothing of hermetic's.

A map is the length of its index, the index, and a byte for each line of each source file, twice:
once for the lines that ran, and once for the functions that were entered there.
"""

import _thread
import marshal
import mmap
import os
import sys
from os import stat  # Bound now, before a test can replace it.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

VARIABLE = "_HERMETIC_COVERAGE"
"""The maps of this gate and of those around it."""
NAME = "_hermetic_recorder"
HEADER = 8

_TOOLS = (4, 3)  # The ids of sys.monitoring that no kind of tool has a claim on.
_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED

_maps: "list[tuple[dict[tuple[int, int], tuple[int, int]], memoryview]]" = []
_files: "dict[str, list[tuple[memoryview, memoryview]]]" = {}
_foreign: set[object] = set()
_watched: "dict[int, tuple[set[int], Any, CodeType]]" = {}
_monitoring: "Any" = getattr(sys, "monitoring", None)
_tool: int | None = None
_cues: set[str] = set()
"""The audit events that may start the tracing, for as long as it is put off."""


def start() -> None:
    global _tool
    if sys.modules.setdefault(NAME, sys.modules[__name__]).__name__ != __name__ or _maps:
        return
    # From a copy: a variable that a migration asks for by name becomes part of its template's key.
    for path in os.environ.copy().get(VARIABLE, "").split(os.pathsep):
        try:
            with open(path, "r+b", buffering=0) as file:  # noqa: PTH123
                whole = memoryview(mmap.mmap(file.fileno(), 0))
        except (OSError, ValueError):
            continue  # That gate is over, or on another machine.
        end = HEADER + int.from_bytes(whole[:HEADER])
        _maps.append((marshal.loads(whole[HEADER:end]), whole[end:]))
    if not _maps:
        return
    _tool = next((n for n in _TOOLS if _monitoring and not _monitoring.get_tool(n)), None)
    if _tool:
        _monitoring.use_tool_id(_tool, "hermetic")
        _monitoring.register_callback(_tool, _monitoring.events.PY_START, _on_start)
        _monitoring.register_callback(_tool, _monitoring.events.LINE, _on_line)
        _monitoring.set_events(_tool, _monitoring.events.PY_START)
    else:
        _put_off_tracing()
        import threading

        threading.settrace(_on_call)
    import atexit

    # It runs last, before the interpreter empties the modules that the callbacks need.
    atexit.register(_stop)


def recording() -> bool:
    """Python drops a trace function that meets an error, as at the recursion limit: put it back."""
    if _maps and not _tool:
        _trace()
    return bool(_maps) and (bool(_tool) or sys.gettrace() is _on_call)


def _trace() -> None:
    if sys.gettrace() is None:
        _cues.clear()
        sys.settrace(_on_call)


def _put_off_tracing() -> None:
    """A trace function slows all code by half, so it waits until some source is about to run.

    Or until there is a second thread, which could not start it for this one.
    """
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    if "threading" in sys.modules or any(isinstance(n, str) and _places(n) for n in files):
        return _trace()
    start_thread = _thread.start_new_thread

    def trace_and_start(*arguments: "Any") -> int:  # Python 3.11 has no audit event for this.
        if _cues:
            _trace()
        return start_thread(*arguments)

    def on_audit(event: str, arguments: "tuple[Any, ...]") -> None:
        if event in _cues and _places(arguments[0].co_filename):
            _trace()

    vars(_thread)["start_new_thread"] = trace_and_start
    _cues.update(("exec", "function.__new__"))
    sys.addaudithook(on_audit)


def _stop() -> None:
    _cues.clear()
    if _tool:
        _monitoring.set_events(_tool, 0)
        _monitoring.register_callback(_tool, _monitoring.events.LINE, None)
    elif sys.gettrace() is _on_call:
        sys.settrace(None)


def _places(name: str) -> "list[tuple[memoryview, memoryview]]":
    """A file is known by its inode, whatever link or relative path it was loaded by."""
    if name not in _files:
        try:
            found = stat(name)  # noqa: PTH116
        except (OSError, ValueError):
            return _files.setdefault(name, [])
        key = found.st_dev, found.st_ino
        spans = [(marks, *index[key]) for index, marks in _maps if key in index]
        _files[name] = [(m[at : at + n], m[at + n : at + 2 * n]) for m, at, n in spans]
    return _files[name]


def _enter(code: "CodeType") -> bool:
    places = _places(code.co_filename)
    if code.co_flags & _IS_FUNCTION and not code.co_name.startswith("<"):
        for _, entered in places:
            if code.co_firstlineno < len(entered):
                entered[code.co_firstlineno] = 1
    return bool(places)


def _mark(code: "CodeType", line: int) -> None:
    for ran, _ in _places(code.co_filename):
        if line < len(ran):
            ran[line] = 1


def _on_start(code: "CodeType", offset: int) -> object:
    if _enter(code):
        _monitoring.set_local_events(_tool, code, _monitoring.events.LINE)
    return _monitoring.DISABLE


def _on_line(code: "CodeType", line: int) -> object:
    _mark(code, line)
    return _monitoring.DISABLE


def _on_call(frame: "FrameType", event: str, argument: object) -> "Any":
    # Reading f_code is an audited event, which is too dear for every call in every library.
    home = frame.f_globals.get("__file__")
    if home.__class__ is str:
        if home in _foreign:
            return None
        if not _places(home) and not _places(frame.f_code.co_filename):
            _foreign.add(home)
            return None
    code = frame.f_code
    if not _places(code.co_filename):
        return None
    waiting, on_line, _ = _watched.get(id(code)) or _watch(code)
    return on_line if waiting else None


def _watch(code: "CodeType") -> "tuple[set[int], Any, CodeType]":
    """Code is followed line by line only while it has lines that no process has run."""
    _enter(code)
    waiting = {
        line
        for ran, _ in _places(code.co_filename)
        for _, _, line in code.co_lines()
        if line and line < len(ran) and not ran[line]
    }

    def on_line(frame: "FrameType", event: str, argument: object) -> None:
        if frame.f_lineno in waiting and event == "line":
            _mark(code, frame.f_lineno)
            waiting.discard(frame.f_lineno)
            frame.f_trace_lines = bool(waiting)

    return _watched.setdefault(id(code), (waiting, on_line, code))
