"""An exception that no caller can tell from others, or a handler that hides every failure."""

import ast
from pathlib import Path

from hermetic.guards import Faults

_BROAD = ("Exception", "BaseException")


def check(path: Path, tree: ast.Module) -> Faults:
    for node in ast.walk(tree):
        if isinstance(node, ast.Raise):
            if _is_broad(node.exc.func if isinstance(node.exc, ast.Call) else node.exc):
                cause = "this raises an exception that callers cannot tell from any other"
                yield node, cause, "raise a class of your own, or a built-in such as ValueError"
        elif isinstance(node, ast.ExceptHandler):
            fix = "name the exceptions that you expect, as in `except KeyError:`"
            if node.type is None and not isinstance(node.body[-1], ast.Raise):
                yield node, "`except:` catches everything, even Ctrl-C", fix
            elif _is_broad(node.type) and all(map(_does_nothing, node.body)):
                yield node, "this handler silently drops every exception", fix


def _is_broad(node: ast.expr | None) -> bool:
    if isinstance(node, ast.Tuple):
        return any(map(_is_broad, node.elts))
    return isinstance(node, ast.Name) and node.id in _BROAD


def _does_nothing(node: ast.stmt) -> bool:
    constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return constant or isinstance(node, ast.Pass | ast.Continue)
