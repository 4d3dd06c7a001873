"""Find statements of one shape that one loop sent, and say how to send one instead."""

from collections import Counter
from collections.abc import Callable, Sequence

from hermetic.database.observer import Seen
from hermetic.errors import HermeticError
from hermetic.loops import shapes

THRESHOLD = 5

EagerLoad = Callable[[str, Sequence[str], Sequence[str]], str | None]
"""From a table, the columns it is looked up by, and the tables read before it, the latest first."""


def text(seen: Seen) -> str:
    return seen[0].decode(errors="replace") if isinstance(seen[0], bytes) else str(seen[0])


def find(statements: Sequence[Seen], eager_load: EagerLoad) -> list[HermeticError]:
    """Writes count only within a request: elsewhere, a loop of them is how a test sets up."""
    shaped = [shapes.shape(text(seen)) for seen in statements]
    loops = Counter(
        (shape, stack, request)
        for shape, (_, stack, request, excuse) in zip(shaped, statements, strict=True)
        if excuse is None and (request is not None or shapes.reads(shape))
    )
    found: dict[str, HermeticError] = {}
    for (shape, stack, _), count in loops.most_common():
        if count < THRESHOLD or shape in found or not (tables := shapes.tables(shape)):
            continue
        before = [
            t for each in reversed(shaped[: shaped.index(shape)]) for t in shapes.tables(each)
        ]
        columns, fix = shapes.lookups(shape), "write the rows in one statement"
        if shapes.reads(shape):
            fix = "read the rows in one statement before the loop"
            fix += f": where {columns[0]} = any(...), or a join" if columns else ""
            fix = eager_load(tables[0], columns, before) or fix
        found[shape] = HermeticError(
            "X_N_PLUS_ONE_QUERY",
            f"one loop ran this {count} times:\n{shape[:1500]}",
            f'{fix}\nor if it is meant: with hermetic.expected_query_loop("why"):',
            at="{}:{}".format(*stack[0]) if stack else None,
            meta={"shape": shape, "count": count},
        )
    return list(found.values())
