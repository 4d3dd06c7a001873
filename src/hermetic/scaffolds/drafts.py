"""What is to be written for one name, and how a name is looked up."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

from hermetic import layout, redact
from hermetic.api.declaration import fits
from hermetic.config import Config
from hermetic.errors import HermeticError, nearest


@dataclass
class Draft:
    name: str
    stem: str = ""
    """Of the test file, after `test_`."""
    text: str = ""
    """Empty where nothing can be written."""
    tests: list[str] = field(default_factory=list)
    beside: dict[str, str] = field(default_factory=dict)
    """Other files, by their whole paths."""
    notes: list[str] = field(default_factory=list)
    """Each test that was left out, and why."""
    findings: list[HermeticError] = field(default_factory=list)
    kind: str = ""
    entry: str = ""
    """The keyword argument that exercise.py needs."""

    def withhold_secrets(self) -> None:
        """Its strings are read as Python joins them, since a long one is written in pieces."""
        nodes = ast.walk(ast.parse(self.text))
        texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
        if any(redact.known(text) != text for text in texts):
            cause = f"the tests of {self.name} would hold a secret, so none was written"
            fix = "pass it by the override's `headers`, or write this test by hand"
            self.findings.append(HermeticError("X_SCAFFOLD_UNREPEATABLE", cause, fix))
            self.text = ""


def folder(config: Config) -> Path:
    """Where tests are written."""
    folders = [config.root / each for each in layout.pytest_words(config.root, "testpaths")]
    return next(filter(Path.is_dir, folders), config.root / "tests")


def hides_db(config: Config) -> bool:
    """Whether the project has a fixture of its own by that name."""
    return _in_conftest(config, rb"^(async )?def db\(")


def may_add_rows(config: Config) -> bool:
    """Whether a fixture of the project's runs for every test."""
    return _in_conftest(config, rb"autouse *= *True")


def _in_conftest(config: Config, pattern: bytes) -> bool:
    files = [each / "conftest.py" for each in (folder(config), *folder(config).parents)]
    found = (file for file in files if file.is_relative_to(config.root) and file.is_file())
    return any(re.search(pattern, file.read_bytes(), re.M) for file in found)


def choose(kind: str, name: str, known: Collection[str]) -> list[str]:
    """The exact name, else all that a pattern fits, else the one whose last part it is."""
    found = [name] if name in known else [each for each in known if fits(each, name)]
    ending = [each for each in known if each.lower().rpartition(".")[2] == name.lower()]
    if found or len(ending) == 1:
        return found or ending
    fix = f"check what [tool.hermetic] says of the project's {kind}s: none was found"
    if known:
        fix = f"hermetic scaffold {kind} {quote(nearest(name, known))}"
    raise HermeticError("X_SCAFFOLD_UNKNOWN", f"the project has no {kind} {name!r}", fix)
