"""A script that owns one server and its folder, and outlives a killed run just to remove both.

It runs in a session of its own, with the standard library only. It prints "ready" or the reason
for a failure. An "s" on stdin stops the server cleanly, answered by "stopped"; anything else, the
end of stdin or the end of its parent ends everything.
"""

import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

PR_SET_PDEATHSIG = 1
_FIRST_USER_OID = 16384


def copy_tree(
    source: str, target: str, account: "Sequence[int] | None", without: str = ""
) -> list[int]:
    """Return the number of files and folders copied, of bytes, and a checksum of the app's tables."""
    os.mkdir(target, 0o700)
    if account:
        os.chown(target, *account)
    extent = [1, 0, 0]
    for entry in list(os.scandir(source)):
        if entry.name != without:
            copy = copy_tree if entry.is_dir() else copy_file
            extent = _added(extent, copy(entry.path, f"{target}/{entry.name}", account))
    return extent


def _added(one: list[int], other: list[int]) -> list[int]:
    return [a + b for a, b in zip(one, other, strict=True)]


def copy_file(source: str, target: str, account: "Sequence[int] | None") -> list[int]:
    """On bare descriptors, which halves the time for thousands of small files."""
    name = source.rpartition("/")[2].partition(".")[0]
    is_the_apps = name.isdigit() and int(name) >= _FIRST_USER_OID
    size, checksum, reader = 0, 0, os.open(source, os.O_RDONLY)
    try:
        writer = os.open(target, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            while chunk := os.read(reader, 1 << 16):
                size += len(chunk)
                checksum = zlib.crc32(chunk, checksum) if is_the_apps else 0
                while chunk:
                    chunk = chunk[os.write(writer, chunk) :]
            if account:
                os.fchown(writer, *account)
        finally:
            os.close(writer)
    finally:
        os.close(reader)
    return [1, size, checksum]


def remove(folder: str) -> None:
    """The log goes last, since it is what lets a sweep finish a removal that was cut short."""
    try:
        for name in sorted(os.listdir(folder), key=lambda name: name.endswith(".log")):
            if os.path.isdir(path := f"{folder}/{name}"):
                shutil.rmtree(path, ignore_errors=True)
            else:
                os.unlink(path)
        os.rmdir(folder)
    except OSError:
        pass  # A dying server is still writing there.


def spawn(command: list[str], account: "list[int] | None") -> "subprocess.Popen[bytes]":
    def die_with_us() -> None:
        # A shell's background job ignores it, and so would a server that is still starting.
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGQUIT)

    user: Any = {"user": account[0], "group": account[1], "extra_groups": []} if account else {}
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=sys.stderr, preexec_fn=die_with_us, **user
    )


def is_ready() -> bool:
    """The eighth line of postmaster.pid is the status that pg_ctl waits for too."""
    try:
        with open("data/postmaster.pid", "rb") as file:
            return file.read().split(b"\n")[7].startswith(b"ready")
    except (FileNotFoundError, IndexError):
        return False


def listen(parent: int, seconds: float) -> bool:
    """Whether a clean stop was asked for. Raises EOFError once the run is gone."""
    asked = bool(select.select([0], [], [], seconds)[0])
    # A process forked from the run holds our stdin open, so watch the parent as well.
    if os.getppid() != parent or (asked and os.read(0, 1) != b"s"):
        raise EOFError
    return asked


def say(line: str) -> None:
    os.write(1, line.encode(errors="replace") + b"\n")


def keep(plan: "dict[str, Any]", running: "list[subprocess.Popen[bytes]]") -> None:
    account, parent = plan["account"], plan["parent"]
    if source := plan["source"]:
        first = copy_tree(source, "data", account, without="base")
    else:
        os.mkdir("data", 0o700)
        if account:
            os.chown("data", *account)
        running.append(spawn(plan["initdb"], account))
        if running[-1].wait():
            return say("initdb failed")
    running.append(server := spawn(plan["postgres"], account))
    if source:  # The databases are not read until someone connects, so it starts meanwhile.
        rest = copy_tree(f"{source}/base", "data/base", account)
        # Postgres would start without some table's file, and take a cut or zeroed one for no rows.
        if _added(first, rest) != plan["extent"]:
            return say("its cached files are damaged")
    while not is_ready():
        if server.poll() is not None:
            return say("postgres exited")
        listen(parent, 0.001)
    say("ready")
    while not listen(parent, 0.2):
        server.poll()
    server.send_signal(signal.SIGINT)
    say("postgres did not stop cleanly" if server.wait() else "stopped")


def main() -> None:
    plan = json.loads(sys.argv[1])
    folder = os.getcwd()
    os.umask(0o077)
    running: list[subprocess.Popen[bytes]] = []
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        # As good as the end of stdin, which is noticed at a safe moment.
        signal.signal(ending, lambda *_: os.dup2(os.open(os.devnull, os.O_RDONLY), 0))
    try:
        try:
            keep(plan, running)
        except OSError as error:
            say(str(error))
        while True:  # The run may still want the log or the data.
            listen(plan["parent"], 0.2)
    except (EOFError, BrokenPipeError):
        pass
    finally:
        for process in running:
            process.send_signal(signal.SIGQUIT)
            while process.poll() is None:
                time.sleep(0.001)
        remove(folder)


if __name__ == "__main__":
    main()
