"""A script: open a sandbox, load the app, and examine what the pass deals out.

Its arguments are its end of the channel, and a folder for its stacks and its exit status.
"""

import atexit
import faulthandler
import os
import select
import signal
import sys
import time
from contextlib import ExitStack, closing
from multiprocessing.connection import Connection
from pathlib import Path

from hermetic import ledger, redact, trees
from hermetic.errors import HermeticError
from hermetic.exercise.results import WHOLE_APP, Finding, Record

SMALL, LARGE = 2, 8
"""Rows for each table and tenant."""
STACKS, STATUS = "stacks", "status"
SHOW_STACKS = signal.SIGUSR2


def serve(channel: Connection) -> None:
    """Messages out are a word and its content. Those in are the settings, records, and None."""
    from hermetic.exercise import host

    config, runs = channel.recv()
    started = time.perf_counter()
    with host.open(config) as sandbox, ExitStack() as app, ExitStack() as seeded:
        from hermetic.api import app as served
        from hermetic.exercise import examining, tenancy
        from hermetic.exercise import world as worlds

        def done(phase: str, errors: list[HermeticError]) -> None:
            found = [Finding.of(WHOLE_APP, phase, each, config.root) for each in errors]
            took = {phase: time.perf_counter() - started}
            channel.send(("app", Record(WHOLE_APP, findings=found, phases=took)))

        done("start", [])
        channel.send(("loading", os.getpid()))
        started = time.perf_counter()
        subjects = {subject.name: subject for subject in worlds.subjects(sandbox)}
        if config.app:
            app.enter_context(closing(served.of(sandbox)))
        for secret in redact.in_environment().values():  # The app may have read a .env file.
            redact.remember(secret)
        done("load", ledger.take())
        ledger.enter("")
        channel.send(("ready", list(subjects)))
        world, rows = None, 0
        while not sandbox.broken and (record := channel.recv()):
            if (wanted := LARGE if record.sweep else SMALL) != rows or world is None:
                started, rows = time.perf_counter(), wanted
                seeded.close()
                world = seeded.enter_context(worlds.open(sandbox, rows))
                done("seed", ledger.take())
                if rows == SMALL:
                    started = time.perf_counter()
                    done("schema", tenancy.of_schema(world))

            def announce(phase: str, record: Record = record) -> None:
                channel.send(("phase", (phase, record)))

            examination = examining.Examination(world, subjects[record.name], record, announce)
            if record.sweep:
                examination.sweep()
                record.sweep = None
            else:
                examination.run(runs)
            channel.send(("broken" if sandbox.broken else "done", record))


def _work(channel: Connection, folder: Path) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    stacks = os.open(folder / STACKS, os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(stacks)
    faulthandler.register(SHOW_STACKS, stacks)
    try:
        serve(channel)
    except Exception as error:
        from hermetic.exercise.examining import coded

        channel.send(("failed", coded(error, "the pass")))
    # As an exit would, but without waiting for the threads that an app has left running.
    atexit._run_exitfuncs()
    os._exit(0)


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
