"""Find the line of the user's own code that led here."""

import os
import sys
from functools import cache

_LIBRARIES = (
    f"{sys.base_prefix}/lib",
    f"{sys.prefix}/bin/",
    f"{__file__.rpartition('/')[0]}/",
    "<",
)


@cache
def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or "-packages" + os.sep in file


def calling_line() -> str | None:
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        if not is_library(file := frame.f_code.co_filename):
            return f"{file}:{frame.f_lineno}"
    return None


def raising_line(error: BaseException) -> str | None:
    line, trace = None, error.__traceback__
    while trace:
        if not is_library(file := trace.tb_frame.f_code.co_filename):
            line = f"{file}:{trace.tb_lineno}"
        trace = trace.tb_next
    return line
