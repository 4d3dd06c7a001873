"""Runs that are held at a chosen moment, and the processes that they leave behind."""

import os
import signal
import socket
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

from projects import TIMEOUT, Run
from stand_in import wait_for

PAUSE = """
import os
import socket

def pause():
    if name := os.environ.get("GATE"):
        with socket.socket(socket.AF_UNIX) as gate:
            gate.connect("\\0" + name)
            gate.recv(1)
"""


class LiveRun:
    """pytest in a process group of its own, held wherever the project calls `gate.pause()`."""

    def __init__(self, project, *arguments, **variables):
        name = uuid.uuid4().hex
        project.write("gate.py", PAUSE)
        self._gate = socket.create_server("\0" + name, family=socket.AF_UNIX)
        self._gate.settimeout(TIMEOUT)
        self._held = []
        self._output = project.root.parent / f"{name}.out"
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                # A shell's background jobs inherit an ignored Ctrl-C.
                ["env", "--default-signal=INT", *project.pytest_command(*arguments)],
                cwd=project.root,
                env=project.environment | variables | {"GATE": name},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def reach(self, pauses=1):
        for _ in range(pauses):
            self._held.append(self._gate.accept()[0])
        return self

    def release(self):
        while self._held:
            self._held.pop().close()

    def ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def kill(self):
        self.process.kill()

    def finish(self):
        return Run(self.process.wait(TIMEOUT), self._output.read_text(), "")

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.release()
        self._gate.close()


def processes_in(scratch):
    """{pid: command line} of the keepers and servers, which all work inside their folder."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(scratch):
                found[int(process.name)] = (process / "cmdline").read_text(errors="replace")
    return found


def keepers_in(scratch):
    return [pid for pid, command in processes_in(scratch).items() if "keeper.py" in command]


def await_exits(scratch):
    wait_for(lambda: not processes_in(scratch))
