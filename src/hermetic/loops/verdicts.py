"""Find statements of one shape that one loop sent, and say how to send one instead."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter

from hermetic.database.observer import Seen, Stack
from hermetic.errors import HermeticError
from hermetic.loops import shapes, source

THRESHOLD = 5
_MOST_FIXES = 4
# With a filter of its own, an exists() or count() is not answered from rows that were loaded eagerly.
_ASKS_ONLY = re.compile(r"select (\? as |count\(|exists ?\()", re.I)

EagerLoads = Callable[[str, Sequence[str]], Iterable[tuple[str, str, str]]]
"""From a table and the columns it is looked up by: each relation's own table, name and fix."""


def find(
    statements: Sequence[Seen], eager_loads: EagerLoads, test_file: str = ""
) -> list[HermeticError]:
    """One loop is one path through the project's code, within one request or outside any."""
    loops: Counter[tuple[str, Stack, object]] = Counter()
    examples: dict[str, str | bytes] = {}
    alike = Counter(map(itemgetter(slice(4)), statements))
    for (sql, stack, request, excused), count in alike.items():
        if not excused:
            shape = shapes.shape(sql)
            examples.setdefault(shape, sql)
            # Without its repeated lines, each level of a recursion has the same path.
            loops[shape, tuple(dict.fromkeys(stack)), request] += count
    suspects = [
        (*key, n) for key, n in loops.most_common() if n >= THRESHOLD and shapes.tables(key[0])
    ]
    setting_up = {
        loop
        for shape, stack, request, _ in suspects
        if request is None and not shapes.reads(shape)
        for loop in source.loops(stack)[:1]
        if loop[0] == test_file or source.is_test_code(loop[0])
    }
    found: dict[str, HermeticError] = {}
    for shape, stack, request, count in suspects:
        writes = not shapes.reads(shape)
        if shape in found or (writes and shapes.is_batch(examples[shape])):
            continue
        if request is None:
            loop = next(iter(source.loops(stack)), None)
            # Writes with no loop in the project are a library's: a flush, a cascade, loaddata.
            if loop in setting_up or (writes and loop is None):
                continue
        fix = "write the rows in one statement"
        if not writes:
            fix = _reading_at_once(
                shape, stack, _read_before(statements, shape, stack), eager_loads
            )
        found[shape] = HermeticError(
            "X_N_PLUS_ONE_QUERY",
            f"one loop ran this {count} times:\n{_shortened(shape)}",
            f'{fix}\nor if it is meant: with hermetic.expected_query_loop("why"):',
            at="{}:{}".format(*stack[0]) if stack else None,
            meta={"shape": shape, "count": count},
        )
    return list(found.values())


def _shortened(shape: str) -> str:
    """The table and the condition come after the columns, so the end is kept."""
    return shape if len(shape) <= 1500 else f"{shape[:500]} ... {shape[-1000:]}"


def _read_before(statements: Sequence[Seen], shape: str, stack: Stack) -> list[str]:
    """The tables read before this loop began, the latest first."""
    tables: list[str] = []
    for sql, lines, *_ in statements:
        other = shapes.shape(sql)
        if other == shape and tuple(dict.fromkeys(lines)) == stack:
            break
        if shapes.reads(other):
            tables += reversed(shapes.tables(other))
    return tables[::-1]


def _reading_at_once(shape: str, stack: Stack, before: list[str], eager_loads: EagerLoads) -> str:
    columns = shapes.lookups(shape)
    filtered = len(columns) > 1 and _ASKS_ONLY.match(shape)
    relations = [] if filtered else list(eager_loads(shapes.tables(shape)[0], columns))
    # Two keys may lead to one table. The calling line tends to name the one that was followed.
    words = source.words(stack)
    for table in before:
        if fixes := sorted({f for owner, name, f in relations if owner == table and name in words}):
            return "\nor ".join(fixes)
    # A line that renders a template names none, and the latest table read may be its layout's.
    each_way = (fix for table in before for owner, _, fix in sorted(relations) if owner == table)
    if fixes := list(dict.fromkeys(each_way)):
        return "\nor ".join(fixes[:_MOST_FIXES])
    how = f": where {columns[0]} = any(...), or a join" if columns else ""
    return f"read the rows in one statement before the loop{how}"
