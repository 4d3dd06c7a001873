"""With LOG_LEVEL set, show log lines as they happen. Loggers' levels and handlers stay as they are,
so `caplog` and the app's own handlers get what they would have got.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

import pytest

from hermetic import redact

_FORMATTER = logging.Formatter("%(levelname)s %(name)s: %(message)s")


def show() -> Callable[[], None]:
    """Call this before pytest captures stderr. Returns the undo."""
    levels = logging.getLevelNamesMapping() | {"TRACE": 1}
    shown = levels.get(os.environ.get("LOG_LEVEL", "").strip().upper())
    if shown is None:  # Apps read this variable too, and have levels of their own.
        return lambda: None
    terminal = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    enabled, handle = logging.Logger.isEnabledFor, logging.Logger.handle

    def also_enabled(logger: logging.Logger, level: int) -> bool:
        return enabled(logger, level) or level >= shown

    def also_shown(logger: logging.Logger, record: logging.LogRecord) -> None:
        if record.levelno >= shown:
            with suppress(Exception):  # Its own handlers complain of a bad format.
                line = _FORMATTER.format(logging.makeLogRecord(vars(record)))
                terminal.write(redact.text(line) + "\n")
        if enabled(logger, record.levelno) or record.levelno < shown:
            handle(logger, record)

    patch = pytest.MonkeyPatch()
    patch.setattr(logging.Logger, "isEnabledFor", also_enabled)
    patch.setattr(logging.Logger, "handle", also_shown)

    def undo() -> None:
        patch.undo()
        terminal.close()

    return undo
