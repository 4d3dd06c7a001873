"""One step, in a process of its own that can be killed with all that it started."""

import json
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from dataclasses import asdict
from multiprocessing.connection import wait

from hermetic import config, trees
from hermetic.errors import HermeticError, tail
from hermetic.parallel import slots
from hermetic.verify.order import Step
from hermetic.verify.records import Record
from hermetic.verify.step import GATE, Context, Outcome

_UNHEEDED = ("HERMETIC_ALLOW_NET", "HERMETIC_CASSETTE", config.TRIAL)


class Running:
    def __init__(self, step: Step, context: Context, lease: slots.Lease, seconds: float) -> None:
        self.step, self.context, self._lease, self._seconds = step, context, lease, seconds
        context.doing.mkdir(parents=True)
        self._process = multiprocessing.get_context("fork").Process(target=self._work)
        self._started = time.monotonic()
        self._process.start()
        assert self._process.pid
        self.sentinel, self._pid = self._process.sentinel, self._process.pid

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def doing(self) -> list[str]:
        """What its processes say that they are on. The step's own speaks only if no other does."""
        said = {}
        for path in sorted(self.context.doing.iterdir()):
            if line := path.read_text(errors="replace").partition("\n")[0].strip():
                said[path.name] = line
        own = said.pop(str(self._pid), None)
        return list(said.values()) or ([own] if own else [])

    def poll(self) -> Record | None:
        if wait([self.sentinel], 0) or not self._process.is_alive():
            self._process.join()
            trees.end_group(self._pid)  # A step that died has not done so itself.
            record = self._result()
        elif self.elapsed > self._seconds:
            record = Record(self.step.name, "failed").fail(self._timeout())
        else:
            return None
        record.ms = round(self.elapsed * 1000)
        self.close()
        return record

    def close(self) -> None:
        if self._process.is_alive():
            trees.end(self._pid)
        self._process.join()
        self._lease.close()

    def _timeout(self) -> HermeticError:
        name, doing = self.step.name, self.doing()
        return HermeticError(
            "X_VERIFY_STEP_TIMEOUT",
            f"the step {name} was killed after {self._seconds:g} s"
            + "".join(f"\nit was on: {what}" for what in doing),
            f"mend what hangs, or give it longer: deadlines = {{ {name} = {self._seconds * 2:.0f} }}"
            " under [tool.hermetic.verify]",
            at=doing[0].partition("::")[0] if doing and "::" in doing[0] else None,
        )

    def _result(self) -> Record:
        try:
            return Record(**json.loads((self.context.folder / "record").read_bytes()))
        except (OSError, ValueError):
            log = self.context.folder / "log"
            said = tail(log.read_text(errors="replace"), 10) if log.exists() else ""
            how = f"ended with status {self._process.exitcode} and no result\n{said}".strip()
            return Record(self.step.name, "failed").fail(self._crash(how))

    def _crash(self, how: str) -> HermeticError:
        name = self.step.name
        fix = f"see whether memory or disk ran out, and run it alone: hermetic verify --only {name}"
        return HermeticError("X_VERIFY_STEP_CRASHED", f"the step {name} {how}", fix)

    def _work(self) -> None:
        step, context = self.step, self.context
        self._detach()
        try:
            outcome: Outcome = step.module.run(context)
            if step.sharded and context.shard is None and not outcome.findings:
                outcome = step.module.judge(step.name, context.config, [outcome.facts])
        except HermeticError as error:
            outcome = Outcome([error])
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            outcome = Outcome([self._crash(f"raised {error!r} at {last.filename}:{last.lineno}")])
        (context.folder / "record").write_text(json.dumps(asdict(Record.of(step.name, outcome))))
        trees.end(os.getpid())  # With whatever its tests and tools have left running.

    def _detach(self) -> None:
        trees.lead()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.chdir(self.context.config.root)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        log = os.open(self.context.folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log, stream.fileno())
        for name in _UNHEEDED:
            os.environ.pop(name, None)
        os.environ.update({GATE: "1", slots.VARIABLE: "0"})
        threading.Thread(target=_end_with_the_gate, daemon=True).start()


def _end_with_the_gate() -> None:
    if gate := multiprocessing.parent_process():
        gate.join()
        trees.end(os.getpid())
