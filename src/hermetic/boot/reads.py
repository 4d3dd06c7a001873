"""Log what a migration reads, so that its template is rebuilt when any of that changes."""

import os
import sys
from importlib.util import source_from_cache
from typing import Any


def record(log: str) -> None:
    """Append `r`, `w` or `l` (listed) and a path for each first use, NUL-terminated."""
    try:
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    except OSError:
        return  # A process that outlived its migration.
    seen = set()

    def note(kind: bytes, path: object) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            name = os.path.abspath(os.fsdecode(path))
            if name.endswith(".pyc"):
                try:  # noqa: SIM105 (contextlib is one more import in every child)
                    name = source_from_cache(name)
                except ValueError:
                    pass  # Bytecode that has no source is an input itself.
            line = kind + os.fsencode(name) + b"\0"
            if line not in seen:
                seen.add(line)
                os.write(descriptor, line)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            note(b"w" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else b"r", arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            # Imports list every folder on their way; only the file that they find matters.
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if "importlib" not in caller:
                note(b"l", arguments[0] or ".")

    sys.addaudithook(hook)
