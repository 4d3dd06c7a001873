"""Find in the project's source the loop that a statement was sent from."""

import ast
import linecache
import re
from functools import lru_cache

from hermetic.database.observer import Stack

_LOOPS = ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
_TEST_CODE = re.compile(r"/(?:tests?/[^/]*|test_[^/]*|[^/]*_test|tests|conftest|factories)\.py$")


@lru_cache(64)
def _spans(file: str) -> list[range]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:  # It has been edited since it was loaded.
        return []
    loops = (node for node in ast.walk(tree) if isinstance(node, _LOOPS))
    return [range(loop.lineno, (loop.end_lineno or 0) + 1) for loop in loops]


def loops(stack: Stack) -> list[tuple[str, int]]:
    """The file and first line of each loop that the stack is within, the innermost first."""
    return [
        (file, span.start)
        for file, line in stack
        for span in reversed(_spans(file))
        if line in span
    ]


def is_test_code(file: str) -> bool:
    return bool(_TEST_CODE.search(file))


def words(stack: Stack) -> set[str]:
    """Those of the calling line, with `author_id` as `author`."""
    line = linecache.getline(*stack[0]) if stack else ""
    return {word.removesuffix("_id") for word in re.findall(r"\w+", line)}
