import signal
import subprocess
from contextlib import ExitStack, suppress
from functools import cache
from os import killpg

import pytest
import stand_in
from projects import TIMEOUT, Run

NOTES = "create table notes (id serial primary key, body text);"


@pytest.fixture(scope="package")
def servers():
    with ExitStack() as started:
        yield cache(lambda major: started.enter_context(stand_in.running(major)))


@pytest.fixture
def server(request, servers, project):
    """The server in the project's TEST_DATABASE_URL: of each major, for tests that ask for one."""
    major = request.getfixturevalue("major") if "major" in request.fixturenames else "18"
    server = servers(major)
    server.forget()
    project.own_templates()
    project.environment["TEST_DATABASE_URL"] = server.url()
    project.schema(NOTES)
    project.write(
        "test_notes.py",
        """
        import pytest

        @pytest.mark.parametrize("turn", [1, 2])
        def test_starts_empty(db, turn):
            assert db.value("insert into notes default values returning id") == 1
        """,
    )
    yield server
    server.wipe()


class Background:
    """A pytest run whose stdin the test holds, so that it can be kept waiting."""

    def __init__(self, project, arguments):
        self.process = subprocess.Popen(
            project.pytest_command("-s", *arguments),
            cwd=project.root,
            env=project.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def until(self, word):
        said = ""
        while word not in said:
            said += (line := self.process.stdout.readline())
            assert line, said
        return self

    def kill(self):
        """Only pytest itself: its children go on."""
        self.process.kill()
        self.process.wait()

    def finish(self):
        output, _ = self.process.communicate("\n", timeout=TIMEOUT)
        return Run(self.process.returncode, output, "")

    def close(self):
        with self.process, suppress(ProcessLookupError, PermissionError):
            killpg(self.process.pid, signal.SIGKILL)


@pytest.fixture
def start(server):
    with ExitStack() as runs:

        def start(project, *arguments):
            runs.callback((run := Background(project, arguments)).close)
            return run

        yield start
