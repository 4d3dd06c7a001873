"""The system calls that we make while a test runs, out of reach of its mocks and of pyfakefs."""

import os


class real:
    open, close, read, write, pread = os.open, os.close, os.read, os.write, os.pread
    fstat, rename, getcwd = os.fstat, os.rename, os.getcwd


def read(path: str) -> bytes:
    """Nothing, if it cannot be opened."""
    try:
        file = real.open(path, os.O_RDONLY)
    except OSError:
        return b""
    try:
        return real.read(file, real.fstat(file).st_size)
    finally:
        real.close(file)


def write(path: str, content: bytes, flags: int) -> None:
    file = real.open(path, os.O_WRONLY | flags, 0o600)
    try:
        real.write(file, content)
    finally:
        real.close(file)


def append(path: str, content: bytes, flags: int = 0) -> None:
    try:
        write(path, content, os.O_APPEND | flags)
    except OSError:
        return  # The run that would read it is over.


def exit_at_once(status: int = 0) -> None:
    """As an exit would, but without waiting for the threads that an app has left running."""
    import atexit

    atexit._run_exitfuncs()
    os._exit(status)
