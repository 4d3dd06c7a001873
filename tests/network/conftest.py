import shutil
from pathlib import Path

import pytest
from network.namespace import in_the_world
from projects import Project


class InTheWorld(Project):
    """Each of its commands runs in a new network namespace, beside world.py's servers."""

    prefix = ()

    def run(self, command, **variables):
        log = self.root.with_name("arrivals.log")
        run = super().run(in_the_world(log, [*self.prefix, *command]), **variables)
        self.arrivals = log.read_text().splitlines()
        return run

    def copy(self, name, to):
        shutil.copy(Path(__file__).with_name(name), self.root / to)


@pytest.fixture
def project(tmp_path, environment):
    unwanted = ("ci", "http_proxy", "https_proxy", "all_proxy", "no_proxy")
    variables = {name: to for name, to in environment.items() if name.lower() not in unwanted}
    project = InTheWorld(tmp_path / "project", variables)
    project.configure("[tool.hermetic]")
    return project
