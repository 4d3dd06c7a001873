"""A script: open a sandbox, load the app, and examine what the pass deals out.

Its arguments are its end of the channel, and a folder for its stacks and its exit status.
"""

import faulthandler
import gc
import os
import select
import sys
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from hermetic import ledger, redact, system, trees
from hermetic.errors import HermeticError
from hermetic.exercise import files, host
from hermetic.exercise.crew import SHOW_STACKS, STACKS, STATUS
from hermetic.exercise.results import WHOLE_APP, Finding, Record
from hermetic.sandbox import Sandbox

if TYPE_CHECKING:
    from hermetic.exercise.records import Subject
    from hermetic.exercise.world import World

SMALL, LARGE = 2, 8
"""Rows for each table and tenant."""


class _Server:
    """It is sent its settings, then records to fill in, and then None. It sends words with content."""

    def __init__(self, channel: Connection, folder: Path) -> None:
        self._channel, self._folder = channel, folder
        self._config, self._name, self._runs = channel.recv()
        self._since = time.perf_counter()
        self._seeded, self._rows = ExitStack(), 0

    def serve(self) -> None:
        gc.disable()  # Until there is a world: an import leaves little to collect.
        with host.open(self._config, self._opened) as sandbox, self._seeded:
            from hermetic.exercise.examining import Examination, survey
            from hermetic.jobs import queues

            subjects = {subject.name: subject for subject in _subjects(sandbox, self._name)}
            for secret in redact.in_environment().values():  # The app may have read a .env file.
                redact.remember(secret)
            left_out = None if self._name else queues.of(sandbox).unsupported
            self._done("load", [*map(_at_import, ledger.take()), *filter(None, [left_out])])
            ledger.enter("")
            files.guard(sandbox, self._folder.parent)
            self._channel.send(("ready", list(subjects)))
            while not sandbox.broken and (record := self._channel.recv()):
                self._since = time.perf_counter()
                if record.name == WHOLE_APP and record.surveyor:
                    world = self._world(sandbox, SMALL)
                    self._announce("survey", record)
                    survey(record, "of_app", world)
                elif record.name == WHOLE_APP:
                    world = self._world(sandbox, self._rows or SMALL)
                    found = world.of_sign_in(list(subjects.values()), record.details)
                    self._done("schema", [found] if found else [])
                else:
                    world = self._world(sandbox, LARGE if record.sweep else SMALL)
                    examination = Examination(world, subjects[record.name], record, self._announce)
                    if record.sweep:
                        examination.sweep()
                    else:
                        examination.run(self._runs)
                self._channel.send(("broken" if sandbox.broken else "done", record))

    def _world(self, sandbox: Sandbox, rows: int) -> "World":
        from hermetic.exercise import tenancy, world

        if rows != self._rows:
            self._seeded.close()
            gc.unfreeze()  # A new world looks through the heap for caches.
            self._open, self._rows = self._seeded.enter_context(world.open(sandbox, rows)), rows
            gc.freeze()  # Or each full collection would go through the whole app again.
            gc.enable()
            self._done("seed", ledger.take())
            if rows == SMALL and self._name is None:
                self._done("schema", [*self._open.findings, *tenancy.of_schema(self._open)])
        return self._open

    def _opened(self) -> None:
        self._done("start", [])
        self._channel.send(("loading", os.getpid()))

    def _announce(self, phase: str, record: Record) -> None:
        self._channel.send(("phase", (phase, record)))

    def _done(self, phase: str, errors: list[HermeticError]) -> None:
        found = [Finding.of(WHOLE_APP, phase, each, self._config.root) for each in errors]
        began, self._since = self._since, time.perf_counter()
        said = Record(WHOLE_APP, findings=found, phases={phase: self._since - began})
        self._channel.send(("app", said))


def _at_import(error: HermeticError) -> HermeticError:
    """`setup` comes too late to mock it."""
    if not (place := error.meta.get("place")):
        return error
    fix = f'if the app does without it, write refuse = ["{place}"] under [tool.hermetic]'
    return HermeticError(error.code, error.cause, fix, at=error.at, meta={"key": place})


def _subjects(sandbox: Sandbox, name: str | None) -> "list[Subject]":
    """One operation is found without the whole document, which can take seconds to generate."""
    from hermetic.api import app
    from hermetic.exercise import world
    from hermetic.exercise.records import Subject

    is_exact = name and sandbox.config.app and "*" not in name and not name.startswith("job:")
    if name and is_exact and (found := app.of(sandbox).find(name)) and found.name == name:
        return [Subject(name, found)]
    return world.subjects(sandbox)


def _work(channel: Connection, folder: Path) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    stacks = os.open(folder / STACKS, os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(stacks)
    faulthandler.register(SHOW_STACKS, stacks)
    try:
        _Server(channel, folder).serve()
    except Exception as error:
        from hermetic.exercise.examining import coded

        channel.send(("failed", coded(error, "the pass")))
    system.exit_at_once()


def _guard(child: int, folder: Path) -> None:
    """Once the child ends or the pass closes our input, end all that the app has started."""
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            (folder / STATUS).write_text(str(os.waitstatus_to_exitcode(status)))
            break
    trees.end(os.getpid())


if __name__ == "__main__":
    trees.lead()
    os.set_inheritable(int(sys.argv[1]), False)
    if forked := os.fork():
        _guard(forked, Path(sys.argv[2]))
    _work(Connection(int(sys.argv[1])), Path(sys.argv[2]))
