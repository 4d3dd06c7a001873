"""Guards that a project turns on by name. Each is written as one of its own would be."""

import ast
from collections.abc import Iterator

Faults = Iterator[tuple[ast.AST | int, str, str]]
"""What `check(path, tree)` yields: a node or a line, the cause, and the fix."""
