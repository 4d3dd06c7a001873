"""Say on stderr how the gate is getting on: a live table for a person, or else lines of JSON."""

import json
import sys
import time
from collections.abc import Sequence

from hermetic import redact
from hermetic.verify.records import Record
from hermetic.verify.running import Running

_HEARTBEAT = 60
_COLOURS = {"passed": "green", "failed": "bold red", "skipped": "yellow", "running": "cyan"}


class Progress:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._spoke = time.monotonic()
        self._said_waiting = False

    def update(self, running: Sequence[Running]) -> None:
        if not running and not self._said_waiting:
            self._say(event="waiting", cause="other runs hold this machine's slots")
        elif time.monotonic() - self._spoke >= _HEARTBEAT:
            steps = [
                {"name": each.step.name, "ms": round(each.elapsed * 1000), "on": each.doing()}
                for each in running
            ]
            self._say(event="heartbeat", running=steps)
        self._said_waiting = not running

    def ended(self, record: Record) -> None:
        self._say(event="step", name=record.name, status=record.status, ms=record.ms)

    def close(self) -> None:
        pass

    def _say(self, **event: object) -> None:
        self._spoke = time.monotonic()
        print(redact.text(json.dumps(event)), file=sys.stderr, flush=True)


class LiveTable(Progress):
    def __init__(self, names: Sequence[str]) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__(names)
        self._rows = dict.fromkeys(names, ("waiting", "", ""))
        # With no thread of its own, since the gate forks.
        self._live = Live(
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()

    def update(self, running: Sequence[Running]) -> None:
        from rich.table import Table
        from rich.text import Text

        for each in running:
            doing = redact.text(", ".join(each.doing()))
            self._rows[each.step.name] = ("running", f"{each.elapsed:.1f} s", doing)
        table = Table.grid(padding=(0, 2), expand=True)
        for width in (max(map(len, self._names)), len("skipped"), len("1000.0 s")):
            table.add_column(width=width)
        table.add_column(ratio=1, no_wrap=True)
        table.caption = None if running else "waiting for other runs on this machine"
        for name, (status, took, note) in self._rows.items():
            table.add_row(name, Text(status, _COLOURS.get(status, "dim")), took, Text(note, "dim"))
        self._live.update(table, refresh=True)

    def ended(self, record: Record) -> None:
        self._rows[record.name] = (record.status, f"{record.ms / 1000:.1f} s", record.note)

    def close(self) -> None:
        self._live.stop()
