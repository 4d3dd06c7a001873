"""One worker as the pass sees it: what it is on, and how it ended."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from hermetic import callsite, trees
from hermetic.config import Config
from hermetic.errors import HermeticError, tail
from hermetic.exercise.results import Record
from hermetic.parallel import launch

STACKS, STATUS = "stacks", "status"
SHOW_STACKS = signal.SIGUSR2
# By its path: under -m the stack has frames with no file, for each of which an app's call of
# inspect.stack() searches every loaded module.
_SCRIPT = str(Path(__file__).with_name("worker.py"))
_FRAME = re.compile(r'File "(.+)", line (\d+) in (\S+)')
_TO_CLOSE = 10
_LOG_END = 20_000


class Worker:
    def __init__(self, config: Config, name: str | None, runs: int, folder: Path) -> None:
        self.record: Record | None = None
        """What it was dealt, as far as it has got."""
        self.phase, self.since = "start", time.monotonic()
        self.pid: int | None = None
        """Of the process that runs the app."""
        self.idle = False
        self._folder = folder
        self.channel, theirs = Pipe()
        folder.mkdir()
        command = [sys.executable, "-P", _SCRIPT, str(theirs.fileno()), str(folder)]
        with theirs, (folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                command,
                env=launch.variables(config) | {"PYTHONUNBUFFERED": "1"},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        self.send((config, name, runs))

    def send(self, message: object) -> None:
        with suppress(OSError):  # It has died, as `receive` will say.
            self.channel.send(message)

    def receive(self) -> tuple[str, Any]:
        try:
            message: tuple[str, Any] = self.channel.recv()
        except (EOFError, OSError):
            return "died", None
        return message

    def begin(self, phase: str) -> None:
        self.phase, self.since, self.idle = phase, time.monotonic(), False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.since

    def death(self, doing: str, fix: str) -> HermeticError:
        self.kill()
        status = int(self._read(STATUS) or self._process.returncode)
        how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
        said = tail(self._read("log"), 8)
        return HermeticError(
            "X_EXERCISE_WORKER_DIED",
            f"the process {how} during {doing}" + (said and f"\nits last output:\n{said}"),
            fix,
            at=self._line(),
            meta={"key": doing},
        )

    def hang(self, doing: str, seconds: float, fix: str) -> HermeticError:
        with suppress(ProcessLookupError):
            os.kill(self.pid or self._process.pid, SHOW_STACKS)
            time.sleep(0.2)
        self.kill()
        cause = f"{doing} was killed after {seconds:g} s"
        return HermeticError("X_EXERCISE_HUNG", cause, fix, at=self._line(), meta={"key": doing})

    def close(self) -> None:
        """After it was sent None, or has failed."""
        until = time.monotonic() + _TO_CLOSE
        while self.channel.poll(max(0, until - time.monotonic())) and self.receive()[0] != "died":
            pass
        self.kill()

    def kill(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()
        trees.end_group(self._process.pid)  # The app may have killed the guard.
        self.channel.close()

    def _line(self) -> str | None:
        frames = _FRAME.findall(self._read(STACKS))
        return next((f"{f}:{line}" for f, line, _ in frames if not callsite.is_library(f)), None)

    def _read(self, name: str) -> str:
        with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_END))
            return file.read().decode(errors="replace")
        return ""
