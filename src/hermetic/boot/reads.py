"""Log what a migration reads, so that its template is rebuilt when any of that changes."""

import os
import sys
from collections.abc import Callable
from importlib.util import source_from_cache
from typing import Any


def record(log: str) -> None:
    """Append `r`, `w` or `l` (listed) and a path, or `e` and a variable, NUL-terminated.

    A script of ours may add `i` and a path that was read but does not matter.
    """
    try:
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    except OSError:
        return  # A process that outlived its migration.
    seen = set()

    def append(line: bytes) -> None:
        if line not in seen:
            seen.add(line)
            os.write(descriptor, line + b"\0")

    def note(kind: bytes, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            name = os.path.abspath(os.fsdecode(path))
            if name.endswith(".pyc"):
                try:  # noqa: SIM105 (contextlib is one more import in every child)
                    name = source_from_cache(name)
                except ValueError:
                    pass  # Bytecode that has no source is an input itself.
            if not name.endswith("__pycache__"):
                append(kind + os.fsencode(name))

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            note(b"w" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else b"r", arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            # Imports list every folder on their way; only the file that they find matters.
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if "importlib" not in caller:
                note(b"l", arguments[0] or ".")

    sys.addaudithook(hook)
    _watch_environment(lambda name: append(b"e" + os.fsencode(name)))


def _watch_environment(note: "Callable[[str], None]") -> None:
    """Only variables asked for by name count, or the template would depend on them all."""
    environ: Any = type(os.environ)
    read, iterate = environ.__getitem__, environ.__iter__

    class Listed(str):
        pass

    def listing(self: Any) -> Any:
        return (Listed(name) if isinstance(name, str) else name for name in iterate(self))

    def reading(self: Any, name: Any) -> Any:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if type(name) is str and package not in sys.stdlib_module_names:
            note(name)
        return read(self, name)

    environ.__getitem__, environ.__iter__ = reading, listing
