"""One throwaway Redis or Valkey, and the little of its protocol that we speak."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermetic.children import Outside
from hermetic.errors import HermeticError, tail
from hermetic.postgres import binaries
from hermetic.postgres.server import LOOPBACK

_PROGRAMS = ("valkey-server", "redis-server")
_OLDEST = 7
# The shell ends it when our end of the pipe closes, however this process ends.
_KEEP = '"$@" & server=$!; exec >&- 2>&-; read -r _; kill -9 $server; wait'


def program() -> str:
    for found in filter(None, map(shutil.which, _PROGRAMS)):
        said = subprocess.run(
            [found, "--version"], capture_output=True, text=True, check=False
        ).stdout
        major = said.partition(" v=")[2].partition(".")[0]
        if major.isdecimal() and int(major) >= _OLDEST:
            return found
    return str(provisioned() / "bin" / _PROGRAMS[0])


def provisioned() -> Path:
    return binaries.from_conda("valkey", ["valkey-server"], _PROGRAMS[0])[0]


class Server:
    def __init__(self, folder: str) -> None:
        path, self._lock = program(), threading.Lock()
        while not self._start(path, folder):
            pass  # Another process took the port between our probe and the server.
        self._socket = socket.create_connection((LOOPBACK, self.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answers = self._socket.makefile("rb")

    def _start(self, path: str, folder: str) -> bool:
        with socket.socket() as probe:
            probe.bind((LOOPBACK, 0))
            self.port: int = probe.getsockname()[1]
        options = ["--port", str(self.port), "--bind", LOOPBACK, "--save", "", "--dir", folder]
        self._keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEP, "sh", path, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=Outside(LC_ALL="C", PATH=os.defpath),
            start_new_session=True,
        )
        assert self._keeper.stdout is not None
        said = ""
        with self._keeper.stdout as output:  # It ignores SIGPIPE, and logs to no one from here on.
            for line in output:
                if b"Ready to accept" in line:
                    return True
                said += line.decode(errors="replace")
        self._stop()
        if "already in use" in said:
            return False
        raise HermeticError(
            "X_REDIS_UNAVAILABLE", f"{path} did not start:\n{tail(said, 8)}", "hermetic doctor"
        )

    def call(self, *commands: tuple[bytes | str | int, ...]) -> Any:
        """Send them together, and return the last one's answer."""
        words = (
            [w if isinstance(w, bytes) else str(w).encode() for w in command]
            for command in commands
        )
        request = b"".join(
            b"*%d\r\n" % len(parts)
            + b"".join(b"$%d\r\n%b\r\n" % (len(part), part) for part in parts)
            for parts in words
        )
        with self._lock:
            try:
                self._socket.sendall(request)
                return [self._answer() for _ in commands][-1]
            except (OSError, ValueError) as error:
                cause = f"the test Redis could not be put back: {error}"
                raise HermeticError(
                    "X_REDIS_UNAVAILABLE", cause, "leave its process and clients be"
                ) from None

    def _answer(self) -> Any:
        line = self._answers.readline()
        kind, rest = line[:1], line[1:-2]
        if kind in (b"", b"-"):
            raise ValueError(rest.decode(errors="replace") or "it hung up")
        if kind == b"*":
            return [self._answer() for _ in range(int(rest))]
        if kind == b"$":
            return None if rest == b"-1" else self._answers.read(int(rest) + 2)[:-2]
        return int(rest) if kind == b":" else rest

    def _stop(self) -> None:
        assert self._keeper.stdin is not None
        with self._keeper.stdin as pipe, suppress(OSError):
            os.write(pipe.fileno(), b"\n")  # Closing is not enough if a forked child holds it too.
        self._keeper.wait()

    def close(self) -> None:
        self._answers.close()
        self._socket.close()
        self._stop()
