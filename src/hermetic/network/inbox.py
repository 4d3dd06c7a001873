"""Read what child processes and the supervisor have posted to a sandbox's ledger."""

import json
import os
from collections.abc import Iterator
from typing import Any

from hermetic import ledger
from hermetic.system import real


class Inbox:
    def __init__(self, folder: str) -> None:
        self._file = os.open(f"{folder}/{ledger.FILE}", os.O_RDONLY | os.O_CREAT, 0o600)
        self._read = 0

    def messages(self) -> Iterator[dict[str, Any]]:
        while (waiting := real.fstat(self._file).st_size - self._read) > 0:
            lines = real.pread(self._file, waiting, self._read).rpartition(b"\n")[0]
            if not lines:
                return
            self._read += len(lines) + 1
            yield from map(json.loads, lines.split(b"\n"))

    def close(self) -> None:
        os.close(self._file)
