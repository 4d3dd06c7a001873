"""The project's Python files as trees, for the steps that read code without running it."""

import ast
import platform
import re
import warnings
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from hermetic.errors import HermeticError
from hermetic.verify.step import Context

LARGEST = 8 * 2**20
TEST = re.compile(r"(?:^|/)(?:tests?/|(?:test_[^/]*|[^/]*_test|tests|conftest)\.py$)")


def matches(name: str, patterns: Iterable[str]) -> bool:
    """A pattern is a file, a folder, or a glob whose * also crosses folders."""
    return any(
        name == each or name.startswith(f"{each.rstrip('/')}/") or fnmatchcase(name, each)
        for each in patterns
    )


def trees(
    context: Context, names: Iterable[str], findings: list[HermeticError]
) -> Iterator[tuple[str, bytes, ast.Module]]:
    """Each Python file among these, with its source. One that does not parse is a finding."""
    for name in names:
        if not name.endswith(".py"):
            continue
        try:
            with (context.config.root / name).open("rb") as file:
                source = file.read(LARGEST + 1)
            if len(source) > LARGEST:
                raise ValueError(f"it is over {LARGEST >> 20} MiB")
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, name)
        except (SyntaxError, ValueError, OSError, RecursionError, MemoryError) as error:
            why = getattr(error, "msg", None) or str(error) or "it is nested too deeply"
            findings.append(
                HermeticError(
                    "X_SOURCE_UNREADABLE",
                    f"{name} cannot be read as Python {platform.python_version()}: {why}",
                    "correct it and save it as UTF-8, or list it in this step's `exempt`",
                    at=f"{name}:{getattr(error, 'lineno', None) or 1}",
                )
            )
        else:
            yield name, source, tree


def last_name(node: ast.AST) -> str:
    """`c` of `a.b.c`, or of `c`."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def assignments(body: Iterable[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from ((each.id, node.value) for each in targets if isinstance(each, ast.Name))
