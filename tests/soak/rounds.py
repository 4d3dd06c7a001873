"""Kill parts of runs at seeded moments: `python -m soak.rounds FOLDER SEED KILLS [FIRST_ROUND]`.

It prints a line of JSON for each run. It adopts orphans, so every process of a run stays its
descendant, and it signals no other.
"""

import ctypes
import json
import os
import random
import re
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import stand_in
from projects import Project, Run
from soak import victims

PR_SET_CHILD_SUBREAPER = 36
HANG, GRACE = 150, 30
PLAIN = ("run", "worker", "postgres", "backend", "keeper", "supervisor", "watchdog")
BROWSING = ("app", "app", "browser", "browser", "renderer", "driver")
# What is in each one's command line. The first that fits decides.
SIGNS = {
    "keeper": r"keeper\.py",
    "backend": r"^postgres: ",
    "postgres": r"^\S*/(postgres|initdb) ",
    "supervisor": r"kernel\.supervisor",
    "watchdog": r"hermetic\S*watchdog",
    "app": r"integrations\.serving",
    "renderer": r"--type=renderer",
    "helper": r"--type=|crashpad|^/bin/sh ",
    "browser": r"--remote-debugging-pipe",
    "driver": r"run-driver",
    "worker": r"exec\(eval|pytest-xdist",
    "run": r" -m pytest",
}


def kind_of(process):
    with suppress(psutil.Error):
        command = " ".join(process.cmdline())
        return next((kind for kind, sign in SIGNS.items() if re.search(sign, command)), command)
    return ""


def plan(draw):
    """pytest's arguments, and each kill as (steps to wait for, seconds more, target)."""
    browsing = draw.random() < 0.3
    targets = draw.choices(BROWSING, k=4) if browsing else []
    targets += draw.choices(PLAIN, [4, 5, 4, 1, 1, 4, 1], k=draw.randint(0, 1) if browsing else 2)
    arguments = ["test_pages.py" if browsing else "test_notes.py"]
    if "worker" in targets or draw.random() < 0.1:
        arguments.append("-n2")
    kills = []
    for target in targets:
        steps = 0 if draw.random() < 0.15 else draw.randint(1, victims.TESTS + 2)
        kills.append((steps, draw.expovariate(40 if steps else 4), target))
    return arguments, sorted(kills)


class Soak:
    def __init__(self, folder, scratch, theirs):
        self.scratch, self.theirs = scratch, theirs
        stream = socket.create_server(("127.0.0.1", 0))
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind(stream.getsockname())
        self.decoys = [stream, datagrams]
        self.project = Project(folder / "project", os.environ)
        self.project.environment |= {
            "DATABASE_URL": theirs.url(),
            "PGHOST": stand_in.HOST,
            "PGPORT": str(theirs.port),
            "PGUSER": stand_in.SUPERUSER,
            "PGPASSWORD": theirs.password,
            "HERMETIC_SCRATCH_DIR": str(scratch),
            "TMPDIR": str(scratch),
            "HERMETIC_TEST_PACE": "2",
        }
        victims.write(self.project, stream.getsockname()[1])
        self.steps, self.output = self.project.root / "steps", folder / "output"
        [self.their_server] = psutil.Process().children()

    def processes(self):
        children = [each for each in psutil.Process().children() if each != self.their_server]
        found = list(children)
        for child in children:
            with suppress(psutil.Error):
                found += child.children(recursive=True)
        return sorted((each for each in found if kind_of(each)), key=lambda each: each.pid)

    def run(self, number, draw, arguments, kills):
        self.steps.write_bytes(b"")
        self.theirs.forget()
        with self.output.open("wb") as output:
            run = subprocess.Popen(
                self.project.pytest_command("-v", *arguments),
                cwd=self.project.root,
                env=self.project.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline, faults = time.monotonic() + HANG, []
        killed = [kill for kill in kills if self.strike(draw, run, deadline, *kill)]
        try:
            run.wait(max(deadline - time.monotonic(), GRACE))
        except subprocess.TimeoutExpired:
            faults.append(f"a hang: {sorted(map(kind_of, self.processes()))}")
            run.kill()
        ended = Run(run.wait(), self.output.read_text(errors="replace"), "")
        faults += [*judge(ended, killed), *self.aftermath()]
        said = {
            "round": number,
            "arguments": arguments,
            "killed": killed,
            "status": ended.status,
            "faults": faults,
        }
        print(json.dumps(said | {"output": ended.output if faults else ""}), flush=True)
        return len(killed)

    def strike(self, draw, run, deadline, steps, seconds, target):
        def found():
            return [each for each in self.processes() if kind_of(each) == target]

        since = self.steps.stat().st_size
        while run.poll() is None and time.monotonic() < deadline:
            if self.steps.stat().st_size < steps:
                time.sleep(0.005)
            elif not found():
                if self.steps.stat().st_size > max(steps, since, 2) + 2:
                    break
                time.sleep(0.05)
            else:
                time.sleep(seconds)
                with suppress(psutil.Error, IndexError):
                    draw.choice(found()).kill()
                    return True
        return False

    def aftermath(self):
        deadline = time.monotonic() + GRACE
        while (left := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.05)
        for process in left:
            yield f"a process is left: {kind_of(process)}"
            with suppress(psutil.Error):
                process.kill()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        while reached := select.select(self.decoys, [], [], 0)[0]:
            stream = reached[0] is self.decoys[0]
            reached[0].accept()[0].close() if stream else reached[0].recv(1)
            yield f"a {'connection' if stream else 'datagram'} passed the seal"
        if self.theirs.visits():
            yield "another's database was visited"

    def recover(self, draw):
        """What killed runs could not remove, the next one must."""
        self.run(None, draw, ["test_notes.py"], [])
        kept = self.scratch.glob("pytest-of-*")  # pytest keeps its last three on purpose.
        if left := sorted(path.name for path in {*self.scratch.iterdir()} - {*kept}):
            print(json.dumps({"killed": [], "faults": [f"left in the scratch folder: {left}"]}))
            for name in left:
                shutil.rmtree(self.scratch / name, ignore_errors=True)


def judge(ended, killed):
    if ended.status == 0 or re.search(r"PASSED \S*must_fail|must_fail PASSED", ended.output):
        yield "a false green"
    # execnet leaves such a worker's pipes open, which pytest reports with a traceback.
    unborn = "X_WORKER_DIED: a worker died as it started" in ended.output
    if not unborn and re.search(r'INTERNALERROR|File ".*/hermetic/.*", line', ended.output):
        yield "a traceback"
    if not killed and f"1 failed, {victims.TESTS - 1} passed in" not in ended.output:
        yield "a run that was left alone did not work"


def main(folder, seed, kills, first=1):
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    # Not under pytest's folder, which is closed to `nobody` and too long for a socket.
    with stand_in.running() as theirs, tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        Path(scratch).chmod(0o755)
        soak, done, number = Soak(folder, Path(scratch), theirs), 0, first - 1
        while done < kills:
            number += 1
            draw = random.Random(f"{seed} {number}")
            if draw.random() < 0.1:
                shutil.rmtree(soak.project.cache_folder / "templates", ignore_errors=True)
            done += soak.run(number, draw, *plan(draw))
            if number % 8 == 0 or done >= kills:
                soak.recover(draw)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:]))
