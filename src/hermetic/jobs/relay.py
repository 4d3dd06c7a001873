"""Enqueues on their way from a child process to the test's, and results on their way back.

Both go through files, since the test's process may be waiting for that very child.
"""

import os
import pickle
from base64 import b64decode, b64encode
from typing import Any

from hermetic import system
from hermetic.determinism.shared import RELAYED, Shared


class Relay:
    def __init__(self, shared: Shared) -> None:
        self.cells = shared.cells
        self._sent, self._results = f"{shared.folder}/enqueued", f"{shared.folder}/results"
        self._read = 0
        self._published = b""

    def send(self, library: str, message: tuple[Any, ...]) -> None:
        system.append(self._sent, b64encode(pickle.dumps((library, message))) + b"\n", os.O_CREAT)
        self.cells[RELAYED] = 1

    def take(self) -> list[tuple[str, tuple[Any, ...]]]:
        return [pickle.loads(b64decode(line)) for line in self._lines()]

    def discard(self) -> None:
        self._lines()
        self.publish({})

    def _lines(self) -> list[bytes]:
        if not self.cells[RELAYED]:
            return []
        self.cells[RELAYED] = 0  # First: a line that is still being written sets it again.
        file = system.real.open(self._sent, os.O_RDONLY)
        try:
            new = system.real.pread(file, system.real.fstat(file).st_size - self._read, self._read)
        finally:
            system.real.close(file)
        whole = new[: new.rfind(b"\n") + 1]
        self._read += len(whole)
        return whole.splitlines()

    def publish(self, results: dict[str, dict[Any, Any]]) -> None:
        content = pickle.dumps(results) if results else b""
        if content != self._published:
            self._published = content
            system.write(draft := f"{self._results}.draft", content, os.O_CREAT | os.O_TRUNC)
            system.real.rename(draft, self._results)

    def results(self, library: str) -> dict[Any, Any]:
        content = system.read(self._results)
        return dict(pickle.loads(content).get(library, {})) if content else {}
