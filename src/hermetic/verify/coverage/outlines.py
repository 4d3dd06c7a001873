"""What there is to cover in each file, by coverage.py's reading of it."""

import ast
import os
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coverage import Coverage, CoverageException
from coverage.exceptions import ConfigError  # No CoverageException, in our lowest version.

from hermetic.errors import HermeticError
from hermetic.verify.coverage.maps import Marks

Measured = dict[str, tuple[list[int], list[int]]]
"""For lines and for functions: the line of each, and of each that is covered."""


@dataclass(frozen=True)
class Outline:
    statements: list[int]
    excluded: list[int]
    functions: dict[int, list[int]]
    """The statements of each, by its first line, which is its first decorator's."""

    def measure(self, marks: Marks) -> Measured:
        lines, entered = marks
        # Python reports any line of a statement that has several.
        starts = sorted({0, *self.statements, *self.excluded})
        ran = {starts[bisect_right(starts, line) - 1] for line in lines}
        called = [first for first in entered if not ran.isdisjoint(self.functions.get(first, ()))]
        return {
            "lines": (self.statements, sorted(ran.intersection(self.statements))),
            "functions": (sorted(self.functions), called),
        }


def read(root: Path, names: Sequence[str]) -> dict[str, Outline]:
    """The current folder must be the project's, where coverage.py looks for its settings."""
    with warnings.catch_warnings(action="ignore"):
        reader = _reader()
        try:
            return {name: _outline(reader, root, name) for name in names}
        finally:
            reader.get_data().close(force=True)


def _reader() -> Coverage:
    """Of the project's settings, only which lines are excluded. `omit` has no room for a reason."""
    for name in ("COVERAGE_RCFILE", "COVERAGE_FORCE_CONFIG"):
        os.environ.pop(name, None)
    try:
        patterns = Coverage(data_file=None).get_option("report:exclude_lines")
    except (ConfigError, CoverageException, ValueError) as error:
        cause = f"coverage.py cannot read the project's settings: {error}"
        raise HermeticError("X_CONFIG_INVALID", cause, "coverage debug config") from None
    reader = Coverage(data_file=None, config_file=False)
    reader.set_option("report:exclude_lines", patterns)
    return reader


def _outline(reader: Coverage, root: Path, name: str) -> Outline:
    try:
        tree = ast.parse((root / name).read_bytes())
        _, statements, excluded, _, _ = reader.analysis2(str(root / name))
    except (CoverageException, SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise HermeticError(
            "X_COVERAGE_UNMEASURED",
            f"{name} cannot be read as Python: {error}",
            f'mend it, or add to `coverage`: exclude = {{ "{name}" = "why it is not measured" }}',
            at=name,
        ) from None
    functions = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first, last = node.body[0].lineno - 1, node.end_lineno or node.lineno
            if body := statements[bisect_right(statements, first) : bisect_right(statements, last)]:
                functions[node.decorator_list[0].lineno if node.decorator_list else node.lineno] = (
                    body
                )
    return Outline(statements, excluded, functions)
