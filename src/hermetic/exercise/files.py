"""Keep generated input away from the files that were there before it.

The app may make files, and change or delete those. They are listed in a file that the workers
share, and removed at the end. A log that is opened for appending is left to itself.
"""

import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from hermetic import callsite, ledger, system
from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from hermetic.sandbox import Sandbox

CODE = "X_EXERCISE_FILE_KEPT"

_LIST = "made"
_WRITING = os.O_WRONLY | os.O_RDWR
_EVENTS = frozenset(("open", "os.mkdir", "os.remove", "os.rename", "os.truncate", "shutil.rmtree"))
_OURS = str(Path(__file__).parents[1]) + os.sep
_STANDARD = (str(Path(os.__file__).parent) + os.sep, "<frozen ")


_guards: "list[_Files]" = []


def guard(sandbox: "Sandbox", folder: Path) -> None:
    """From now on. `folder` is shared by the workers."""
    _listen()
    _guards.append(_Files(sandbox, folder / _LIST))


@contextmanager
def guarded(sandbox: "Sandbox") -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        guard(sandbox, Path(folder))
        try:
            yield
        finally:
            _guards.pop()
            tidy(Path(folder))


@cache
def _listen() -> None:
    """Once, since Python cannot take an audit hook away."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and _guards and (event != "open" or arguments[2] & _WRITING):
            _guards[-1].consider(event, arguments, sys._getframe(1))

    sys.addaudithook(audit)


def tidy(folder: Path) -> None:
    """Remove what the app made. A folder that holds anything else stays."""
    for path in reversed(_listed(folder / _LIST)):
        with suppress(OSError):
            path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()


def _listed(file: Path) -> list[Path]:
    return [Path(os.fsdecode(name)) for name in system.read(str(file)).split(b"\0")[:-1]]


class _Files:
    def __init__(self, sandbox: "Sandbox", listing: Path) -> None:
        self._listing, self._root = listing, sandbox.config.root.resolve()
        self._scratch = Path(sandbox.gate.policy.folder).resolve()
        self._temporary = Path(tempfile.gettempdir()).resolve()
        self._made: set[Path] = set()

    def consider(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        __tracebackhide__ = True
        if isinstance(arguments[0], int) or _is_hermetics(frame):
            return
        try:
            name = os.fsdecode(arguments[0])
            path = Path(name).resolve() if event in ("open", "os.truncate") else _entry(name)
            if event == "os.rename":
                target = _entry(os.fsdecode(arguments[1]))
        except (OSError, ValueError, RuntimeError):
            return  # The call itself is about to fail.
        if event == "os.mkdir":
            self._note(path)
        elif event == "open":
            if arguments[2] & os.O_TRUNC or not arguments[2] & os.O_APPEND:
                if not arguments[2] & os.O_EXCL:
                    self._keep(path, "overwrite")
                self._note(path)
        elif event == "os.rename":
            self._keep(target, "overwrite")
            self._keep_all(path, "move")
            self._note(target)
        elif event == "shutil.rmtree":
            self._keep_all(path, "delete")
        elif event == "os.truncate" or arguments[1] in (-1, None):  # rmtree goes by descriptors.
            self._keep(path, "delete")

    def _note(self, path: Path) -> None:
        if not os.path.lexists(path) and not self._is_free(path):
            self._made.add(path)
            system.append(str(self._listing), os.fsencode(path) + b"\0", os.O_CREAT)

    def _is_free(self, path: Path) -> bool:
        is_temporary = path.is_relative_to(self._temporary) and not path.is_relative_to(self._root)
        return is_temporary or "__pycache__" in path.parts or path.is_relative_to(self._scratch)

    def _keep_all(self, path: Path, verb: str) -> None:
        __tracebackhide__ = True
        self._keep(path, verb)
        for folder, _, names in () if path.is_symlink() else os.walk(path):
            for name in names:
                self._keep(Path(folder, name), verb)

    def _keep(self, path: Path, verb: str) -> None:
        __tracebackhide__ = True
        try:
            found = path.lstat()
        except (OSError, ValueError):
            return
        is_file = stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)
        is_lock = path.suffix == ".lock" and not found.st_size
        if not is_file or is_lock or self._is_free(path) or self._is_made(path):
            return
        error = HermeticError(
            CODE,
            f"the app tried to {verb} {path}, which it did not make",
            "point the app at an empty folder under [tool.hermetic.env]",
            at=callsite.calling_line(),
        )
        ledger.record(error)
        raise PermissionError(str(error))

    def _is_made(self, path: Path) -> bool:
        if path not in self._made:
            self._made.update(_listed(self._listing))
        return not self._made.isdisjoint((path, *path.parents))


def _entry(name: str) -> Path:
    """A link is itself what is moved or deleted, and not what it leads to."""
    path = Path(name)
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _is_hermetics(frame: FrameType | None) -> bool:
    while frame and (file := frame.f_code.co_filename).startswith(_STANDARD):
        if "-packages" + os.sep in file:
            break
        frame = frame.f_back
    return bool(frame and frame.f_code.co_filename.startswith(_OURS))
