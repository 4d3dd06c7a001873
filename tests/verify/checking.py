"""A project whose steps are called directly, since each start of the gate costs a second."""

import shlex
import sys

import pytest

from hermetic import config
from hermetic.verify.order import STEPS
from hermetic.verify.step import Context

STATIC = "typecheck lint boundaries filesize package-shape errors i18n roadmap".split()  # noqa: SIM905
ABOUT = '[project]\nname = "shop"\nversion = "1.0"\n'
PO = """msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\\n"

msgid "Cart"
msgstr "Körbchen"
"""
GERMAN = "locale/de/LC_MESSAGES/django.po"
ROADMAP = "| Milestone | Status | Artifacts |\n|---|---|---|\n"
ERRORS = 'class ShopError(Exception):\n    code = ""\n    fix = ""\n'
LAYERS = """
[tool.importlinter]
root_package = "shop"
[[tool.importlinter.contracts]]
name = "One way"
type = "layers"
containers = ["shop"]
layers = ["views", "errors"]
"""
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.replace("UTF-8", "latin-1").encode("latin-1"),
}


@pytest.fixture
def shop(project, tmp_path, monkeypatch):
    def step(name):
        context = Context(name, config.load(project.root), tmp_path / "step")
        context.doing.mkdir(parents=True, exist_ok=True)
        return next(each for each in STEPS if each.name == name).module.run(context)

    def setup(verify="", rest=""):
        project.configure(f"[tool.hermetic.verify]\n{verify}\n{rest}")

    def stand_in(name, status=0, said=""):
        script = f"#!/bin/sh\nprintf %s {shlex.quote(said)}\nexit {status}\n"
        project.write(f".bin/{name}", script).chmod(0o755)

    project.step, project.setup, project.stand_in = step, setup, stand_in
    project.places = lambda name: [f"{f.code} {f.at}" for f in step(name).findings]
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("VALIDATE_PYPROJECT_NO_NETWORK", "1")
    setup()
    return project
