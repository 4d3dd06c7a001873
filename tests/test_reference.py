"""The reference pages name everything that a user can write."""

import argparse
import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

import hermetic
from hermetic import cli, config
from hermetic.codes import CODES
from hermetic.verify import order, settings

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "hermetic"
# By these, hermetic's own processes talk to each other and to the app.
INTERNAL = """
BUILD_ID DATABASES DOING EXTERNAL FOREIGN_PORTS GATE MIGRATED_WITH READS REDIS REDIS_PORT SANDBOX TRIAL
"""


def missing(names, page):
    assert names
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / page).read_text()))
    return sorted(set(names) - set(re.findall(r"[\w-]+", quoted)))


def fixtures():
    trees = (ast.parse(path.read_text()) for path in SOURCE.glob("plugin/*.py"))
    return [
        node.name
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
        if any("pytest.fixture" in ast.unparse(each) for each in node.decorator_list)
    ]


def words(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from (name, *words(command))
        else:
            yield from set(action.option_strings) - {"-h", "--help"}


def commands():
    for name in cli.COMMANDS:
        parser = argparse.ArgumentParser()
        import_module(f"hermetic.cli.{name}").configure(parser)
        yield from (name, *words(parser))


def variables():
    text = "".join(path.read_text() for path in SOURCE.rglob("*.py"))
    return {
        f"HERMETIC_{n}" for n in set(re.findall(r'"HERMETIC_(\w+)"', text)) - {*INTERNAL.split()}
    }


def options():
    return re.findall(r'"(--[\w-]+)"', (SOURCE / "plugin" / "__init__.py").read_text())


def keys():
    return {*config._TOP_KEYS, *config._DATABASE_KEYS, *settings.KEYS}


@pytest.mark.parametrize(
    ("listing", "page"),
    [
        (fixtures, "reference.md"),
        (options, "reference.md"),
        (lambda: hermetic.__all__, "reference.md"),
        (commands, "cli.md"),
        (keys, "configuration.md"),
        (variables, "configuration.md"),
        (lambda: order.NAMES, "verify.md"),
        (lambda: CODES, "errors.md"),
    ],
)
def test_nothing_is_left_out(listing, page):
    assert missing(list(listing()), page) == []


def test_no_marker_is_left_out(project):
    def markers():
        return set(re.findall(r"^@pytest\.mark\.(\w+)", project.pytest("--markers").stdout, re.M))

    project.configure("")
    others = markers()
    project.configure("[tool.hermetic.database]")
    assert missing(markers() - others, "reference.md") == []
